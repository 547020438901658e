//! An axis-aligned box on a map, which `export` and `plot` take as `--box`.

use std::{ops::RangeInclusive, str::FromStr};

/// A region holds one closed range for each of the first two or three axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Region(pub Vec<RangeInclusive<f32>>);

impl Region {
    /// Tells whether the point lies in the box. Any coordinate beyond the box's axes is unconstrained.
    pub fn contains(&self, point: &[f32]) -> bool {
        self.0.iter().zip(point).all(|(range, value)| range.contains(value))
    }
}

impl FromStr for Region {
    type Err = &'static str;

    /// Parses any two opposite corners, as `X0,Y0,X1,Y1` or `X0,Y0,Z0,X1,Y1,Z1`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok().filter(|number: &f32| !number.is_nan());
        let numbers: Option<Vec<f32>> = text.split(',').map(number).collect();
        let numbers = numbers.filter(|numbers| [4, 6].contains(&numbers.len()));
        let numbers = numbers.ok_or("give two opposite corners, as X0,Y0,X1,Y1")?;
        let (first, second) = numbers.split_at(numbers.len() / 2);
        Ok(Self(first.iter().zip(second).map(|(&a, &b)| a.min(b)..=a.max(b)).collect()))
    }
}
