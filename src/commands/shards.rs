//! `graph --merge`: joins a graph's shards into the very bytes that computing it whole would give.

use std::path::{Path, PathBuf};

use arrow_buffer::ArrowNativeType;
use bytemuck::Pod;
use rayon::prelude::*;

use super::{report::CommandReport, stage::artifact_output};
use crate::{
    artifact::{self, Artifact, CrowdedRow, Graph, Kind, Meta, Shard},
    device::zeroed,
    engine::write_artifact,
    error::{Result, invalid},
    files::WatchedFiles,
    matrix::Matrix,
    timing::timed,
};

struct ShardFile<'a> {
    path: &'a Path,
    shard: Shard,
    meta: Meta,
    graph: Graph,
}

/// Merges the shards at `paths`, which may come in any order.
pub fn merge(paths: &[PathBuf], output: &Path) -> Result<CommandReport> {
    let destination = artifact_output(output, Kind::Graph, &WatchedFiles::new(paths.to_vec())?)?;
    let mut parts = timed("load", || paths.iter().map(|path| read(path)).collect::<Result<Vec<_>>>())?;
    parts.sort_by_key(|part| part.shard.number);
    parts.iter().try_for_each(|part| check_alike(&parts[0], part))?;
    check_complete(&parts)?;

    let whole = timed("merge", || Graph {
        neighbors: stack(&parts, |graph| &graph.neighbors),
        distances: stack(&parts, |graph| &graph.distances),
        centers: stack(&parts, |graph| &graph.centers),
        center_distances: stack(&parts, |graph| &graph.center_distances),
        crowded: crowded_rows(&parts),
        search: parts[0].graph.search.clone(),
    });
    timed("writes", || write_artifact(&Artifact::Graph(whole), &parts[0].meta, &destination))?;
    Ok(CommandReport::of_file(output))
}

fn read(path: &Path) -> Result<ShardFile<'_>> {
    let decoded = artifact::read(path)?;
    let graph = decoded.expect::<Graph>(path)?.clone();
    // Without its `shard`, the metadata is that of the whole graph.
    let mut meta = decoded.meta;
    let whole = || invalid!("{} is a whole graph: --merge takes files made with --shard", path.display());
    Ok(ShardFile { path, shard: meta.shard.take().ok_or_else(whole)?, meta, graph })
}

fn check_alike(first: &ShardFile, part: &ShardFile) -> Result<()> {
    let changes = part.meta.recipe.changes_since(&first.meta.recipe);
    let widths = |part: &ShardFile| (part.graph.neighbors.width(), part.graph.centers.width());
    let difference = if !changes.is_empty() {
        format!("inputs or settings ({})", changes.join(", "))
    } else if part.shard.device != first.shard.device {
        format!("kinds of device ({} and {})", first.shard.device, part.shard.device)
    } else if part.shard.count != first.shard.count {
        format!("numbers of shards ({} and {})", first.shard.count, part.shard.count)
    } else if part.meta != first.meta || widths(part) != widths(first) {
        "searches, as different builds of qvis may make".into()
    } else {
        return Ok(());
    };
    let (first, part) = (first.path.display(), part.path.display());
    Err(invalid!("{first} and {part} come from different {difference}: make every shard with the same command"))
}

/// Checks that each shard is given exactly once. The `parts` must be sorted by number.
fn check_complete(parts: &[ShardFile]) -> Result<()> {
    let count = parts[0].shard.count;
    if let Some([first, second]) = parts.array_windows().find(|[a, b]| a.shard.number == b.shard.number) {
        let number = first.shard.number;
        let (first, second) = (first.path.display(), second.path.display());
        return Err(invalid!("{first} and {second} are both shard {number} of {count}: give each shard once"));
    }
    let is_given = |number: &usize| parts.binary_search_by_key(number, |part| part.shard.number).is_ok();
    match (1..=count).find(|number| !is_given(number)) {
        Some(number) => {
            Err(invalid!("shard {number} of {count} is missing: {} were given, and all are needed", parts.len()))
        }
        None => Ok(()),
    }
}

/// Concatenates the rows of one column of all shards, copying on all threads.
fn stack<T: ArrowNativeType + Pod>(parts: &[ShardFile], column: fn(&Graph) -> &Matrix<T>) -> Matrix<T> {
    const CHUNK: usize = 1 << 18;
    let mut values = zeroed(parts.iter().map(|part| column(&part.graph).values().len()).sum());
    let mut start = 0;
    for shard in parts.iter().map(|part| column(&part.graph).values()) {
        let chunks = values[start..][..shard.len()].par_chunks_mut(CHUNK).zip(shard.par_chunks(CHUNK));
        chunks.for_each(|(to, from)| to.copy_from_slice(from));
        start += shard.len();
    }
    Matrix::new(values, column(&parts[0].graph).width())
}

/// Concatenates all shards' crowded rows, with the numbers that they have in the whole graph.
fn crowded_rows(parts: &[ShardFile]) -> Vec<CrowdedRow> {
    let (mut all, mut first) = (Vec::new(), 0);
    for ShardFile { graph, .. } in parts {
        all.extend(graph.crowded.iter().map(|crowded| CrowdedRow { row: first + crowded.row, ..crowded.clone() }));
        first += graph.neighbors.rows();
    }
    all
}
