//! A plot from the files of maps or snapshots, of which only the columns needed are read.

use std::path::{Path, PathBuf};

use arrow_array::{Array, cast::AsArray, types::UInt32Type};
use arrow_schema::DataType;

use super::{
    Picture, PlotOptions,
    options::{DENSITY, Highlight},
    plot::{Axes, Plot, PlotColumn, Sheet},
};
use crate::{
    artifact::{AXES, FORCES, PROVENANCE_KEY, Provenance},
    error::{Result, invalid},
    input::{Classes, MapPoints, TableFile},
};

impl Plot {
    /// No reading takes more than `memory` bytes. `note` takes what the user should know of it.
    pub fn read(
        paths: &[PathBuf],
        picture: Picture,
        options: &PlotOptions,
        memory: usize,
        note: &dyn Fn(&str),
    ) -> Result<Self> {
        let mut plot = Self { sheets: vec![], animated: false };
        for (path, name) in paths.iter().zip(short_names(paths)) {
            let table = TableFile::open(path, memory)?;
            let points = table.points(options.coordinates.as_deref(), TableFile::NAME_THE_COORDINATES)?;
            let mut sheets = PlottedFile { table, points, options }.sheets(picture, note)?;
            if paths.len() > 1 {
                sheets.iter_mut().for_each(|sheet| sheet.name = Some(name.clone()));
            }
            plot.animated |= sheets.len() > 1;
            plot.sheets.extend(sheets);
        }
        if plot.animated && (paths.len() > 1 || picture == Picture::Page) {
            return Err(invalid!("snapshots play only by themselves in a PNG: choose one of them with --iteration"));
        }
        if paths.len() > 1 && picture == Picture::Page {
            return Err(invalid!("a page shows one map: to set several side by side, end the output with .png"));
        }
        Ok(plot)
    }
}

/// The parts in which paths differ: `a/wide/map.parquet` and `a/tight/map.parquet` are `wide` and `tight`.
fn short_names(paths: &[PathBuf]) -> Vec<String> {
    let parts = |path: &Path| Vec::from_iter(path.with_extension("").iter().map(|part| part.display().to_string()));
    let paths: Vec<_> = paths.iter().map(|path| parts(path)).collect();
    let room = paths.iter().map(Vec::len).min().unwrap_or(1).saturating_sub(1);
    let shared = |room: usize, part: &dyn Fn(&[String], usize) -> &String| {
        (0..room).take_while(|&at| paths.iter().all(|path| part(path, at) == part(&paths[0], at))).count()
    };
    let head = shared(room, &|path, at| &path[at]);
    let tail = shared(room - head, &|path, at| &path[path.len() - 1 - at]);
    paths.iter().map(|path| path[head..path.len() - tail].join("/")).collect()
}

struct PlottedFile<'a> {
    table: TableFile,
    points: MapPoints,
    options: &'a PlotOptions,
}

impl PlottedFile<'_> {
    fn sheets(&self, picture: Picture, note: &dyn Fn(&str)) -> Result<Vec<Sheet>> {
        let (table, options) = (&self.table, self.options);
        let positions = Axes::of(&self.points.positions);
        if options.angle.is_some() && positions.0.len() < 3 {
            return Err(table.blame(invalid!("--angle is for a 3D map, and this one has no `z`")));
        }
        let forces = options.forces.then(|| FORCES.map(|force| self.force(force)));
        let forces =
            forces.map(|[attraction, repulsion]| attraction.and_then(|one| Ok([one, repulsion?]))).transpose()?;
        let stretches = self.stretches(positions.0[0].len())?;
        let rows = stretches[0].rows;

        let color = match options.color.as_deref() {
            Some(DENSITY) if !table.has(DENSITY) => None,
            Some(file) if !table.has(file) => Some(self.beside(file, rows, note)?),
            name => name.or(table.labels()).map(|name| self.classes(name, "--color")).transpose()?,
        };
        if color.is_none() && options.reading.is_some() {
            return Err(invalid!("--as is for a column: name one with --color"));
        }
        let mut names = table.matching(&options.columns, "--columns")?;
        let is_colored_by = |name: &&str| color.as_ref().is_some_and(|color| color.name == *name && color.is_labels);
        names.splice(..0, table.labels().filter(|name| picture == Picture::Page && !is_colored_by(name)));
        let whole = Sheet {
            color,
            columns: self.columns(&names, "--columns")?,
            highlighted: self.highlighted(rows).map_err(|error| table.blame(error))?,
            centers: options.anchors.then(|| self.column("center", "--anchors")).transpose()?,
            ..Sheet::default()
        };

        let sheet = |Stretch { iteration, first, rows }| {
            // A column from another file has one value a point, for all snapshots.
            let part = |column: &PlotColumn| {
                let first = if column.values.len() == rows { 0 } else { first };
                PlotColumn { values: column.values.slice(first, rows), ..column.clone() }
            };
            Sheet {
                name: iteration.map(|iteration| format!("iteration {iteration}")),
                positions: positions.slice(first, rows),
                color: whole.color.as_ref().map(part),
                columns: whole.columns.iter().map(part).collect(),
                forces: forces.as_ref().map(|forces| forces.each_ref().map(|force| force.slice(first, rows))),
                ..whole.clone()
            }
        };
        Ok(stretches.into_iter().map(sheet).collect())
    }

    /// The whole table, or each snapshot that is to be drawn. All have the same number of rows.
    fn stretches(&self, rows: usize) -> Result<Vec<Stretch>> {
        let table = &self.table;
        // A map may carry columns of these names from its input, but it also has centers.
        if !table.has("iteration") || !table.has("row") || table.has("center") {
            return match self.options.iteration {
                Some(_) => Err(table.blame(invalid!("--iteration is for a file of snapshots, and this is a map"))),
                None => Ok(vec![Stretch { iteration: None, first: 0, rows }]),
            };
        }
        let disordered = || table.blame(invalid!("its snapshots do not each hold all points in a run of rows"));
        let iterations = arrow_cast::cast(&self.column("iteration", "a snapshot")?.values, &DataType::UInt32);
        let iterations = iterations.map_err(|_| disordered())?;
        let runs: Vec<_> = iterations.as_primitive::<UInt32Type>().values().chunk_by(|a, b| a == b).collect();
        let points = runs[0].len();
        if runs.iter().any(|run| run.len() != points) || !runs.is_sorted_by_key(|run| run[0]) {
            return Err(disordered());
        }
        let stretch = |at: usize| Stretch { iteration: Some(runs[at][0]), first: at * points, rows: points };
        let Some(wanted) = self.options.iteration else { return Ok((0..runs.len()).map(stretch).collect()) };
        let nearest = (0..runs.len()).min_by_key(|&at| runs[at][0].abs_diff(wanted)).unwrap_or_default();
        match runs[nearest][0] {
            found if found == wanted => Ok(vec![stretch(nearest)]),
            found => Err(table.blame(invalid!("it has no snapshot of iteration {wanted}. The nearest is {found}"))),
        }
    }

    fn highlighted(&self, rows: usize) -> Result<Vec<u32>> {
        let mut highlighted = vec![];
        for highlight in &self.options.highlight {
            match highlight {
                Highlight::Rows(ranges) => {
                    if let Some(beyond) = ranges.iter().map(|range| *range.end()).find(|&row| row as usize >= rows) {
                        return Err(invalid!("--highlight names row {beyond}, but the rows are 0 to {}", rows - 1));
                    }
                    highlighted.extend(ranges.iter().cloned().flatten());
                }
                Highlight::Equal { column, value } => {
                    let classes = Classes::of(&[self.classes(column, "--highlight")?.values.slice(0, rows)])?;
                    let code = classes.code_of(value);
                    let code =
                        code.ok_or_else(|| invalid!("--highlight finds no row whose `{column}` is `{value}`"))?;
                    highlighted.extend((0..rows as u32).filter(|&row| classes.codes[row as usize] == code));
                }
            }
        }
        highlighted.sort_unstable();
        highlighted.dedup();
        Ok(highlighted)
    }

    /// Colours from another file, for the `rows` points of the map or of one snapshot.
    fn beside(&self, file: &str, rows: usize, note: &dyn Fn(&str)) -> Result<PlotColumn> {
        let provenance =
            self.table.metadata(PROVENANCE_KEY).and_then(|json| serde_json::from_str::<Provenance>(json).ok());
        let (recorded, whole) =
            provenance.map_or((None, None), |known| (known.id, known.is_subset.then_some(known.shape.rows)));
        let id = self.options.id.as_deref().or(recorded.as_deref().filter(|id| id.is_empty() || self.table.has(id)));
        let (labels, join) = self.table.beside(file, &self.points, rows, id, whole)?;
        note(&format!("{file}: {join}"));
        Ok(PlotColumn::new(labels, true))
    }

    fn force(&self, prefix: &str) -> Result<Axes> {
        let names = AXES.map(|axis| format!("{prefix}{axis}"));
        let names = Vec::from_iter(names[..self.points.positions.width()].iter().map(String::as_str));
        Axes::new(&self.columns(&names, "--forces")?).map_err(|error| self.table.blame(error))
    }

    fn classes(&self, name: &str, user: &str) -> Result<PlotColumn> {
        let column = self.table.classes(name, self.points.positions.rows(), user)?;
        Ok(PlotColumn::new(column, self.table.labels() == Some(name)))
    }

    fn column(&self, name: &str, user: &str) -> Result<PlotColumn> {
        Ok(self.columns(&[name], user)?.remove(0))
    }

    fn columns(&self, names: &[&str], user: &str) -> Result<Vec<PlotColumn>> {
        let columns = self.table.columns(names, self.points.positions.rows(), user)?.into_iter();
        Ok(columns
            .zip(names)
            .map(|(column, &name)| PlotColumn::new(column, self.table.labels() == Some(name)))
            .collect())
    }
}

/// The rows of a table that make one sheet.
struct Stretch {
    iteration: Option<u32>,
    first: usize,
    rows: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_are_named_by_what_differs_in_their_paths() {
        let names = |paths: &[&str]| short_names(&Vec::from_iter(paths.iter().map(PathBuf::from)));
        assert_eq!(names(&["out/a/wide/map.parquet", "out/a/tight/map.parquet"]), ["wide", "tight"]);
        assert_eq!(names(&["/tmp/ours.parquet", "/tmp/theirs.csv"]), ["ours", "theirs"]);
        assert_eq!(names(&["out/map.parquet", "out/3d/map.parquet"]), ["map", "3d/map"]);
        assert_eq!(names(&["a/map.parquet", "a/map.parquet"]), ["map", "map"]);
    }
}
