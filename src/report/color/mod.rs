//! What gives each point its colour: its class, its number, or the density around it.

mod density;
mod numbers;
mod palette;

use arrow_array::ArrayRef;

pub use self::{
    numbers::as_numbers,
    palette::{Colors, Rgb, SHADES},
};
use super::{
    ESTIMATE, PlotOptions,
    options::{DENSITY, Reading, Theme},
    plot::{PlotColumn, Sheet},
    sample,
    ticks::Tick,
    view::Plane,
};
use crate::{
    error::{Result, invalid},
    input::Classes,
};

pub struct Coloring {
    pub title: String,
    /// For the rows of all sheets in turn: a class, or a level of a scale, counted from 1.
    pub codes: Vec<u32>,
    pub key: ColorKey,
    pub has_missing: bool,
}

/// What the codes stand for.
pub enum ColorKey {
    /// Each class's name and number of rows.
    Classes(Vec<(String, usize)>),
    /// The marks on a scale that runs from level 1 to the last shade.
    Scale(Vec<Tick>),
}

impl Coloring {
    pub fn of_sheets(sheets: &[Sheet], planes: &[Plane], options: &PlotOptions) -> Result<Self> {
        match sheets.iter().map(|sheet| sheet.color.as_ref()).collect::<Option<Vec<_>>>() {
            Some(columns) if Self::is_by_column(&sheets[0], options)? => Self::of_column(&columns, options.reading),
            _ => Ok(Self::of_density(planes)),
        }
    }

    /// Unless asked for, labels that few rows share, such as words or ids, give way to density:
    /// their colours would be noise.
    pub fn is_by_column(sheet: &Sheet, options: &PlotOptions) -> Result<bool> {
        let Some(column) = &sheet.color else { return Ok(false) };
        if options.color.is_some() || options.reading.is_some() || column.values.data_type().is_numeric() {
            return Ok(true);
        }
        let rows = sample(ESTIMATE, sheet.rows());
        Ok(Classes::of(&[column.take(&rows)?.values])?.names.len() <= SHADES.max(rows.len() / 2))
    }

    /// One key for the same column of several sheets.
    pub fn of_column(columns: &[&PlotColumn], reading: Option<Reading>) -> Result<Self> {
        let title = columns[0].name.clone();
        let parts: Vec<ArrayRef> = columns.iter().map(|column| column.values.clone()).collect();
        let is_numeric = parts.iter().all(|part| part.data_type().is_numeric());
        // A center's number is only its name.
        let is_labels = columns[0].is_labels || title == "center";
        match reading {
            Some(Reading::Numbers) if !is_numeric => Err(invalid!("`{title}` holds no numbers: leave out --as")),
            Some(Reading::Numbers) => numbers::color(title, &parts),
            None if is_numeric && !numbers::are_classes(&parts, is_labels)? => numbers::color(title, &parts),
            _ => {
                let classes = Classes::of(&parts)?;
                let Classes { codes, names, counts } =
                    if columns[0].is_ordered { classes.in_order_of(&parts[0])? } else { classes };
                let has_missing = counts.iter().sum::<usize>() < codes.len();
                Ok(Self { title, codes, key: ColorKey::Classes(names.into_iter().zip(counts).collect()), has_missing })
            }
        }
    }

    pub fn of_density(planes: &[Plane]) -> Self {
        let codes = planes.iter().map(density::levels).reduce(|mut codes, more| {
            codes.extend(more);
            codes
        });
        let key = ColorKey::Scale(density::ticks());
        Self { title: DENSITY.into(), codes: codes.unwrap_or_default(), key, has_missing: false }
    }

    /// The colour of each shade.
    pub fn palette(&self, theme: Theme) -> [Rgb; SHADES] {
        match self.key {
            ColorKey::Classes(_) => palette::for_classes(theme),
            ColorKey::Scale(_) => palette::for_scale(theme),
        }
    }
}

/// A code's place in the palette, which starts with the colour of missing values. Classes past its end take its colours again.
pub fn shade(code: u32) -> u8 {
    code.checked_sub(1).map_or(0, |code| 1 + code % (SHADES as u32 - 1)) as u8
}

/// The level that lies `along` a scale from 0 to 1.
fn level(along: f32) -> u32 {
    (1.5 + along.clamp(0.0, 1.0) * (SHADES - 2) as f32) as u32
}
