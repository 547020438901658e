//! Neighbours that another program found, as its files have them.

use rayon::prelude::*;

use crate::{
    input::{Vectors, is_gap},
    quantile::median,
    settings::Metric,
    stage::source::Source,
};

/// Rounding can take a distance such as 1 − cos this far below zero.
const LEAST_DISTANCE: f64 = -1e-4;

/// For each row, ids of other rows and perhaps of itself, with −1 for none; and a number for each id.
pub struct Given {
    pub ids: Vectors,
    pub distances: Option<Vectors>,
}

/// What the given numbers are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Distances,
    Squares,
    /// Similarities, or absent. Distances are then measured from the vectors.
    Unusable,
}

impl Given {
    /// How many neighbours each row has, but for itself.
    pub fn width(&self) -> usize {
        let shape = self.ids.shape();
        let names_itself = |ids: &mut Vec<f64>, row: usize| {
            self.ids.read(row, ids);
            ids.contains(&(row as f64))
        };
        let own = (0..shape.rows).into_par_iter().map_init(|| vec![0.0; shape.dimension], names_itself).any(|own| own);
        shape.dimension - usize::from(own)
    }

    /// A row's ids and their numbers, without itself and the gaps. An error is a predicate of the row.
    fn row(&self, row: usize) -> Result<(Vec<u32>, Vec<f64>), String> {
        let shape = self.ids.shape();
        let (mut ids, mut numbers) = (vec![0.0; shape.dimension], vec![0.0; shape.dimension]);
        self.ids.read(row, &mut ids);
        self.distances.iter().for_each(|distances| distances.read(row, &mut numbers));
        let (ids, numbers): (Vec<_>, Vec<_>) =
            ids.into_iter().zip(numbers).filter(|&(id, _)| !is_gap(id) && id != row as f64).unzip();
        if let Some(id) = ids.iter().find(|&&id| id != f64::from(id as u32) || id >= shape.rows as f64) {
            return Err(format!("names {id}, but ids are row numbers from 0 to {}, or -1 for none", shape.rows - 1));
        }
        if let Some(number) = numbers.iter().find(|&&number| !(number as f32).is_finite()) {
            return Err(format!("has the distance {number}"));
        }
        let ids = Vec::from_iter(ids.into_iter().map(|id| id as u32));
        let mut sorted = ids.clone();
        sorted.sort_unstable();
        match sorted.array_windows().find(|[a, b]| a == b) {
            Some([id, _]) => Err(format!("names {id} twice")),
            None => Ok((ids, numbers)),
        }
    }

    /// faiss gives squared distances, and inner products in descending order.
    pub(super) fn unit(&self, source: Source, sample: &[u32]) -> Unit {
        let rows = sample.iter().filter_map(|&row| Some((row as usize, self.row(row as usize).ok()?)));
        let (mut falling, mut rising, mut misfits) = (0, 0, [Vec::new(), Vec::new()]);
        for (row, (ids, numbers)) in rows {
            falling += usize::from(numbers.first() > numbers.last());
            rising += usize::from(numbers.first() < numbers.last());
            for (square, number) in
                source.squares(row, &ids, &mut Vec::new()).into_iter().zip(numbers).filter(|pair| pair.0 > 0.0)
            {
                let distance = f64::from(source.space.distance(square));
                (1..)
                    .zip(&mut misfits)
                    .for_each(|(power, misfits)| misfits.push((number / distance.powi(power)).ln().abs()));
            }
        }
        let [plain, squared] = misfits.map(|misfits| median(misfits).unwrap_or_default());
        match source.space.metric {
            _ if self.distances.is_none() || falling > 9 * rising => Unit::Unusable,
            Metric::InnerProduct => Unit::Unusable,
            Metric::Euclidean if squared < plain.min(0.5) => Unit::Squares,
            _ => Unit::Distances,
        }
    }

    /// A row's neighbours, nearest first.
    pub(super) fn ranked(
        &self,
        source: Source,
        unit: Unit,
        row: usize,
        scratch: &mut Vec<f32>,
    ) -> Result<Vec<(f32, u32)>, String> {
        let (ids, numbers) = self.row(row)?;
        if let Some(number) = numbers.iter().find(|&&number| unit == Unit::Distances && number < LEAST_DISTANCE) {
            return Err(format!("has the negative distance {number}"));
        }
        let numbers = numbers.into_iter().map(|number| if number > 0.0 { number as f32 } else { 0.0 });
        let distances: Vec<f32> = match unit {
            Unit::Distances => numbers.collect(),
            Unit::Squares => numbers.map(f32::sqrt).collect(),
            Unit::Unusable => {
                source.squares(row, &ids, scratch).into_iter().map(|square| source.space.distance(square)).collect()
            }
        };
        let mut ranked = Vec::from_iter(distances.into_iter().zip(ids));
        ranked.sort_unstable_by_key(|&(distance, id)| (distance.to_bits(), id));
        Ok(ranked)
    }
}
