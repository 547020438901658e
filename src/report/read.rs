//! The reading of a plot from files of maps or snapshots. Only the columns that it needs are read.

use std::path::{Path, PathBuf};

use arrow_array::{Array, cast::AsArray, types::UInt32Type};
use arrow_schema::DataType;

use super::{
    Picture, PlotOptions,
    options::{DENSITY, Highlight},
    plot::{AxisColumns, Plot, PlotColumn, PlottedMap, RecordedForces},
};
use crate::{
    artifact::{AXES, FORCES, PROVENANCE_KEY, Provenance},
    error::{Result, invalid},
    input::{Classes, MapPoints, TableFile},
};

impl Plot {
    /// Reads the maps, each within `memory` bytes. `note` receives lines that the user should see.
    pub fn read(
        paths: &[PathBuf],
        picture: Picture,
        options: &PlotOptions,
        memory: usize,
        note: &dyn Fn(&str),
    ) -> Result<Self> {
        let mut plot = Self { maps: vec![], animated: false };
        for (path, name) in paths.iter().zip(short_names(paths)) {
            let table = TableFile::open(path, memory)?;
            let points = table.points(options.coordinates.as_deref(), TableFile::NAME_THE_COORDINATES)?;
            let mut maps = PlottedFile { table, points, options }.maps(picture, note)?;
            if paths.len() > 1 {
                for map in &mut maps {
                    map.name = Some(name.clone());
                }
            }
            plot.animated |= maps.len() > 1;
            plot.maps.extend(maps);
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

/// Names each path by the components in which the paths differ. For example, `a/wide/map.parquet` and
/// `a/tight/map.parquet` become `wide` and `tight`.
fn short_names(paths: &[PathBuf]) -> Vec<String> {
    let parts = |path: &Path| Vec::from_iter(path.with_extension("").iter().map(|part| part.display().to_string()));
    let paths: Vec<_> = paths.iter().map(|path| parts(path)).collect();
    // At least one component of each path must remain.
    let limit = paths.iter().map(Vec::len).min().unwrap_or(1).saturating_sub(1);
    let shared = |limit: usize, part: &dyn Fn(&[String], usize) -> &String| {
        (0..limit).take_while(|&at| paths.iter().all(|path| part(path, at) == part(&paths[0], at))).count()
    };
    let head = shared(limit, &|path, at| &path[at]);
    let tail = shared(limit - head, &|path, at| &path[path.len() - 1 - at]);
    paths.iter().map(|path| path[head..path.len() - tail].join("/")).collect()
}

struct PlottedFile<'a> {
    table: TableFile,
    points: MapPoints,
    options: &'a PlotOptions,
}

impl PlottedFile<'_> {
    /// Returns the file's one map, or a map for each snapshot that is to be drawn.
    fn maps(&self, picture: Picture, note: &dyn Fn(&str)) -> Result<Vec<PlottedMap>> {
        let Self { table, options, .. } = self;
        let positions = AxisColumns::of(&self.points.positions);
        if options.angle.is_some() && positions.0.len() < 3 {
            return Err(table.blame(invalid!("--angle is for a 3D map, and this one has no `z`")));
        }
        let forces = options.forces.then(|| self.forces()).transpose()?;
        let spans = self.spans(positions.0[0].len())?;
        let rows = spans[0].rows;

        // A column of the map takes precedence over `density` and over a file of the same name.
        let color = match options.color.as_deref() {
            Some(DENSITY) if !table.has(DENSITY) => None,
            Some(file) if !table.has(file) => Some(self.colors_from_file(file, rows, note)?),
            name => name.or(table.labels()).map(|name| self.classes(name, "--color")).transpose()?,
        };
        if color.is_none() && options.reading.is_some() {
            return Err(invalid!("--as is for a column: name one with --color"));
        }
        let mut names = table.matching(&options.columns, "--columns")?;
        let is_colored_by = |name: &str| color.as_ref().is_some_and(|color| color.name == name && color.is_labels);
        // A page holds the labels even if something else colours it.
        if picture == Picture::Page
            && let Some(labels) = table.labels()
            && !is_colored_by(labels)
        {
            names.insert(0, labels);
        }
        let shared = PlottedMap {
            color,
            columns: self.columns(&names, "--columns")?,
            highlighted: self.highlighted(rows).map_err(|error| table.blame(error))?,
            centers: options.anchors.then(|| self.column("center", "--anchors")).transpose()?,
            ..PlottedMap::default()
        };

        let map = |RowSpan { iteration, first, rows }| {
            // A column from another file has one value for each point, which all snapshots share.
            let part = |column: &PlotColumn| {
                let first = if column.values.len() == rows { 0 } else { first };
                PlotColumn { values: column.values.slice(first, rows), ..column.clone() }
            };
            PlottedMap {
                name: iteration.map(|iteration| format!("iteration {iteration}")),
                positions: positions.slice(first, rows),
                color: shared.color.as_ref().map(part),
                columns: shared.columns.iter().map(part).collect(),
                forces: forces.as_ref().map(|forces| RecordedForces {
                    attraction: forces.attraction.slice(first, rows),
                    repulsion: forces.repulsion.slice(first, rows),
                }),
                ..shared.clone()
            }
        };
        Ok(spans.into_iter().map(map).collect())
    }

    /// Returns the rows of each snapshot that is to be drawn, or all rows if the file is a map. All the spans have the
    /// same length.
    fn spans(&self, rows: usize) -> Result<Vec<RowSpan>> {
        let table = &self.table;
        // A map may have copied columns named `iteration` and `row` from its input, but unlike snapshots it also has
        // `center`.
        if !table.has("iteration") || !table.has("row") || table.has("center") {
            return match self.options.iteration {
                Some(_) => Err(table.blame(invalid!("--iteration is for a file of snapshots, and this is a map"))),
                None => Ok(vec![RowSpan { iteration: None, first: 0, rows }]),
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
        let span = |at: usize| RowSpan { iteration: Some(runs[at][0]), first: at * points, rows: points };
        let Some(wanted) = self.options.iteration else { return Ok((0..runs.len()).map(span).collect()) };
        let nearest = (0..runs.len()).min_by_key(|&at| runs[at][0].abs_diff(wanted)).unwrap_or_default();
        match runs[nearest][0] {
            found if found == wanted => Ok(vec![span(nearest)]),
            found => Err(table.blame(invalid!("it has no snapshot of iteration {wanted}. The nearest is {found}"))),
        }
    }

    /// Returns the rows that `--highlight` picks, in ascending order.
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

    /// Reads the colours' column from another file, and joins it to the `rows` points of the map or of one snapshot.
    fn colors_from_file(&self, file: &str, rows: usize, note: &dyn Fn(&str)) -> Result<PlotColumn> {
        let provenance =
            self.table.metadata(PROVENANCE_KEY).and_then(|json| serde_json::from_str::<Provenance>(json).ok());
        let recorded_id = provenance.as_ref().and_then(|provenance| provenance.id.as_deref());
        // The other file may describe the whole input of which this map is a subset.
        let input_rows = provenance.as_ref().filter(|known| known.is_subset).map(|known| known.shape.rows);
        let id = self.options.id.as_deref().or(recorded_id.filter(|id| id.is_empty() || self.table.has(id)));
        let (labels, join) = self.table.beside(file, &self.points, rows, id, input_rows)?;
        note(&format!("{file}: {join}"));
        Ok(PlotColumn::new(labels, true))
    }

    fn forces(&self) -> Result<RecordedForces> {
        let [attraction, repulsion] = FORCES;
        Ok(RecordedForces { attraction: self.force(attraction)?, repulsion: self.force(repulsion)? })
    }

    fn force(&self, prefix: &str) -> Result<AxisColumns> {
        let names = AXES.map(|axis| format!("{prefix}{axis}"));
        let names = Vec::from_iter(names[..self.points.positions.width()].iter().map(String::as_str));
        AxisColumns::new(&self.columns(&names, "--forces")?).map_err(|error| self.table.blame(error))
    }

    /// Reads a column whose values are to name classes, so they keep their spelling.
    fn classes(&self, name: &str, needed_by: &str) -> Result<PlotColumn> {
        let column = self.table.classes(name, self.points.positions.rows(), needed_by)?;
        Ok(PlotColumn::new(column, self.table.labels() == Some(name)))
    }

    fn column(&self, name: &str, needed_by: &str) -> Result<PlotColumn> {
        Ok(self.columns(&[name], needed_by)?.remove(0))
    }

    /// Reads columns by name. If one is absent, the error says that `needed_by` needs it.
    fn columns(&self, names: &[&str], needed_by: &str) -> Result<Vec<PlotColumn>> {
        let columns = self.table.columns(names, self.points.positions.rows(), needed_by)?.into_iter();
        Ok(columns
            .zip(names)
            .map(|(column, &name)| PlotColumn::new(column, self.table.labels() == Some(name)))
            .collect())
    }
}

/// These consecutive rows of a table make one map or snapshot.
struct RowSpan {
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
