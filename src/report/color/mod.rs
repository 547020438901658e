//! The colour of each point, which shows its class, its number, or the density around it.
//!
//! Each point gets a *code*. Code 0 is a missing value. Any other is a class, or a *level* on a scale, counted from 1.
//! A code's *shade* is its index in a palette of 256 colours.

mod density;
mod numbers;
mod palette;

use arrow_array::ArrayRef;

use self::numbers::NumberLevels;
pub use self::{
    numbers::as_numbers,
    palette::{Rgb, SHADES, ThemeColors, shade},
};
use super::{
    PlotOptions,
    options::{DENSITY, Interpretation, Theme},
    plot::{PlotColumn, PlottedMap},
    rows::{SAMPLE_ROWS, sample},
    ticks::Tick,
    view::Plane,
};
use crate::{
    error::{Result, invalid},
    input::Classes,
};

pub struct Coloring {
    pub title: String,
    /// This holds a code for each row of each map, one map after another.
    pub codes: Vec<u32>,
    pub key: ColorKey,
    pub has_missing: bool,
}

/// The key says what the codes stand for.
pub enum ColorKey {
    /// Code `i + 1` is the class `names[i]`, which has `counts[i]` rows.
    Classes { names: Vec<String>, counts: Vec<usize> },
    /// The codes are levels on a scale, which runs from shade 1 to the last shade and has these ticks.
    Scale(Vec<Tick>),
}

impl Coloring {
    /// Colours the maps by their column if all of them have one and it is suitable, and otherwise by density.
    pub fn of_maps(maps: &[PlottedMap], planes: &[Plane], options: &PlotOptions) -> Result<Self> {
        match maps.iter().map(|map| map.color.as_ref()).collect::<Option<Vec<_>>>() {
            Some(columns) if Self::is_by_column(&maps[0], options)? => Self::of_column(&columns, options.reading),
            _ => Ok(Self::of_density(planes)),
        }
    }

    /// Tells whether a map is coloured by its column and not by density. Labels that few rows share, such as words or
    /// ids, are used only if the user asks for them, because their colours would be noise.
    pub fn is_by_column(map: &PlottedMap, options: &PlotOptions) -> Result<bool> {
        let Some(column) = &map.color else { return Ok(false) };
        if options.color.is_some() || options.reading.is_some() || column.values.data_type().is_numeric() {
            return Ok(true);
        }
        let rows = sample(SAMPLE_ROWS, map.rows());
        Ok(Classes::of(&[column.take(&rows)?.values])?.names.len() <= SHADES.max(rows.len() / 2))
    }

    /// Colours several maps by the same column of each, with one key for all of them.
    pub fn of_column(columns: &[&PlotColumn], reading: Option<Interpretation>) -> Result<Self> {
        let title = columns[0].name.clone();
        let parts: Vec<ArrayRef> = columns.iter().map(|column| column.values.clone()).collect();
        let is_numeric = parts.iter().all(|part| part.data_type().is_numeric());
        // A center's number is only a name, as a label is.
        let is_labels = columns[0].is_labels || title == "center";
        match reading {
            Some(Interpretation::Numbers) if !is_numeric => Err(invalid!("`{title}` holds no numbers: leave out --as")),
            Some(Interpretation::Numbers) => Self::of_numbers(title, &parts),
            None if is_numeric && !numbers::are_classes(&parts, is_labels)? => Self::of_numbers(title, &parts),
            _ => {
                let classes = Classes::of(&parts)?;
                let Classes { codes, names, counts } =
                    if columns[0].is_ordered { classes.in_order_of(&parts[0])? } else { classes };
                let has_missing = counts.iter().sum::<usize>() < codes.len();
                Ok(Self { title, codes, key: ColorKey::Classes { names, counts }, has_missing })
            }
        }
    }

    fn of_numbers(title: String, parts: &[ArrayRef]) -> Result<Self> {
        let NumberLevels { codes, ticks, has_missing } = numbers::levels(parts)?;
        Ok(Self { title, codes, key: ColorKey::Scale(ticks), has_missing })
    }

    pub fn of_density(planes: &[Plane]) -> Self {
        let codes = planes.iter().map(density::levels).reduce(|mut codes, more| {
            codes.extend(more);
            codes
        });
        let key = ColorKey::Scale(density::ticks());
        Self { title: DENSITY.into(), codes: codes.unwrap_or_default(), key, has_missing: false }
    }

    /// Returns the colour of each shade.
    pub fn palette(&self, theme: Theme) -> [Rgb; SHADES] {
        match self.key {
            ColorKey::Classes { .. } => palette::for_classes(theme),
            ColorKey::Scale(_) => palette::for_scale(theme),
        }
    }
}
