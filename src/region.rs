//! A box on a map, as `export` and `plot` take it.

use std::{ops::RangeInclusive, str::FromStr};

/// A range of each of the first two or three axes, borders included.
#[derive(Clone, Debug, PartialEq)]
pub struct Region(pub Vec<RangeInclusive<f32>>);

impl Region {
    /// An axis that the box does not have is no limit.
    pub fn contains(&self, point: &[f32]) -> bool {
        self.0.iter().zip(point).all(|(range, value)| range.contains(value))
    }
}

impl FromStr for Region {
    type Err = &'static str;

    /// From any two opposite corners.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok().filter(|number: &f32| !number.is_nan());
        let numbers: Option<Vec<f32>> = text.split(',').map(number).collect();
        let numbers = numbers.filter(|numbers| [4, 6].contains(&numbers.len()));
        let numbers = numbers.ok_or("give two opposite corners, as X0,Y0,X1,Y1")?;
        let (first, second) = numbers.split_at(numbers.len() / 2);
        Ok(Self(first.iter().zip(second).map(|(&a, &b)| a.min(b)..=a.max(b)).collect()))
    }
}
