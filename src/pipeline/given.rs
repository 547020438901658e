//! The files that settings name. They count in a recipe by their content, wherever they lie.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    artifact::AXES,
    error::{Result, invalid},
    files::Watched,
    input::{self, Vectors},
    mapped::map_file,
    matrix::Matrix,
    recipe::Hash,
    settings::{Choices, File, Shape},
    stage::Given,
    store::Store,
};

/// Finds the files, from `base`, and fills in their hashes and the choices that follow from them. A store
/// remembers those by the files' stamps.
pub(super) fn examine(choices: &mut Choices, base: &Path, store: Option<&Store>) -> Result<Watched> {
    let mut all = Watched::default();
    for file in choices.files() {
        let Some(path) = &mut file.path else { continue };
        *path = base.join(&path);
        let watched = Watched::new(input::files(path)?)?;
        let hashes = || watched.paths().map(|path| Ok(Hash::of(&map_file(path)?))).collect::<Result<Vec<_>>>();
        file.hash = Some(Hash::of_value(&remembered(store, "content", &watched, hashes)?));
        all = all.and(&watched);
    }

    let graph = &mut choices.graph;
    let Some(path) = graph.neighbors.as_ref().and_then(|file| file.path.as_ref()) else {
        return match graph.distances {
            Some(_) => {
                Err(invalid!("graph.distances is set, and graph.neighbors is not: give the neighbours' ids too"))
            }
            None => Ok(all),
        };
    };
    let width = || Ok(Given { ids: array(path, "neighbors")?, distances: None }.width());
    let width = remembered(store, "neighbors", &Watched::new(input::files(path)?)?, width)?;
    match *graph.k.get_or_insert(width.max(1)) {
        k if k > width => {
            Err(invalid!("graph.k is {k}, but {} gives each row {width} others: lower it", path.display()))
        }
        _ => Ok(all),
    }
}

/// What `find` says of some files, which a store need only be told once.
pub(super) fn remembered<T: Serialize + DeserializeOwned>(
    store: Option<&Store>,
    question: impl Serialize,
    files: &Watched,
    find: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let place =
        store.zip(files.fingerprint().map(|files| Hash::of_value(&(env!("CARGO_PKG_VERSION"), question, files))));
    if let Some(known) = place.and_then(|(store, key)| store.input(key)) {
        return Ok(known);
    }
    let answer = find()?;
    files.check_unchanged()?;
    if let Some((store, key)) = place.filter(|(store, _)| store.exists()) {
        // Forgetting costs only finding it again.
        let _ = store.lease().and_then(|lease| lease.remember_input(key, &answer));
    }
    Ok(answer)
}

/// The neighbours for an input of this shape, if a file of them is named.
pub(super) fn neighbors(ids: &File, distances: &File, input: Shape) -> Result<Option<Given>> {
    let Some(path) = &ids.path else { return Ok(None) };
    let ids = array(path, "neighbors")?;
    let Shape { rows, dimension: width } = ids.shape();
    if rows != input.rows {
        return Err(invalid!(
            "{} has {rows} rows and the input {}: it needs one for each, in order",
            path.display(),
            input.rows
        ));
    }
    let read = |path: &PathBuf| {
        let distances = array(path, "distances")?;
        match distances.shape() {
            shape if shape == ids.shape() => Ok(distances),
            Shape { rows: found, dimension } => {
                Err(invalid!("{} has {found} × {dimension} distances, for {rows} × {width} neighbours", path.display()))
            }
        }
    };
    let beside = input::Table::open(path)?.has("distances").then_some(path);
    let distances = distances.path.as_ref().or(beside).map(read).transpose()?;
    Ok(Some(Given { ids, distances }))
}

/// The column or array of this name, or else the file's only one.
fn array(path: &Path, name: &str) -> Result<Vectors> {
    let vectors = input::Table::open(path)?.has(name).then(|| vec![name.into()]);
    input::open_array(path, vectors, &format!("Name the column or array `{name}`"))?.vectors()
}

pub(super) fn start(path: &Path) -> Result<Matrix<f32>> {
    coordinates(path, None, "layout.start needs an array of coordinates, or the columns x, y and perhaps z")
}

/// The named columns or array; else the columns `x`, `y` and perhaps `z`; else the file's only vectors.
pub(super) fn coordinates(path: &Path, axes: Option<Vec<String>>, remedy: &str) -> Result<Matrix<f32>> {
    let table = input::Table::open(path)?;
    let usual = Vec::from_iter(AXES.into_iter().take_while(|axis| table.has(axis)).map(String::from));
    let vectors = axes.or((usual.len() > 1).then_some(usual));
    let input = input::open_array(path, vectors, remedy)?;
    let shape = input.shape();
    if !(2..=3).contains(&shape.dimension) {
        return Err(invalid!("{} is no map: it has {}. {remedy}", path.display(), input.describe().summary()));
    }
    let (vectors, mut values) = (input.vectors()?, vec![0.0; shape.rows * shape.dimension]);
    values.par_chunks_mut(shape.dimension).enumerate().for_each(|(row, out)| {
        let point = &mut [0.0; 3][..shape.dimension];
        vectors.read(row, point);
        out.iter_mut().zip(point).for_each(|(out, &mut value)| *out = value as f32);
    });
    let positions = Matrix::new(values, shape.dimension);
    Vectors::from(positions.clone()).check().map_err(|error| table.blame(error))?;
    Ok(positions)
}
