//! Neighbours that another program found, as its files have them.

use rayon::prelude::*;

use crate::{
    Metric,
    error::{Error, invalid},
    quantile::median,
    stage::{PrecomputedNeighbors, rows::RowsInSpace},
    vectors::{Faults, is_gap},
};

/// Rounding can take a distance such as 1 − cos this far below zero.
const LEAST_DISTANCE: f64 = -1e-4;

/// What the given numbers are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DistanceUnit {
    Distances,
    Squares,
    /// They are similarities, or are absent. Distances are then measured from the vectors.
    Unusable,
}

impl PrecomputedNeighbors {
    /// Refuses ids that are out of range or repeated, and distances that are not finite.
    pub(super) fn check(&self) -> Result<(), Error> {
        let rows = (0..self.ids.shape().rows).into_par_iter();
        let bad: Vec<_> = rows.filter_map(|row| Some((row, self.row(row).err()?))).collect();
        let mut faults = Faults::default();
        bad.into_iter().for_each(|(row, fault)| faults.add(row, || fault));
        faults.check().map_err(|error| invalid!("in graph.neighbors, {error}"))
    }

    /// Returns a row's ids and their numbers, without itself and the gaps. An error says what the row has wrong.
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

    /// Works out from a `sample` of rows what the numbers are. faiss gives squared distances, and inner products in
    /// descending order.
    pub(super) fn unit(&self, source: RowsInSpace, sample: &[u32]) -> DistanceUnit {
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
            _ if self.distances.is_none() || falling > 9 * rising => DistanceUnit::Unusable,
            Metric::InnerProduct => DistanceUnit::Unusable,
            Metric::Euclidean if squared < plain.min(0.5) => DistanceUnit::Squares,
            _ => DistanceUnit::Distances,
        }
    }

    /// Returns a row's neighbours, nearest first.
    pub(super) fn ranked(
        &self,
        source: RowsInSpace,
        unit: DistanceUnit,
        row: usize,
        scratch: &mut Vec<f32>,
    ) -> Result<Vec<(f32, u32)>, String> {
        let (ids, numbers) = self.row(row)?;
        if let Some(number) = numbers.iter().find(|&&number| unit == DistanceUnit::Distances && number < LEAST_DISTANCE)
        {
            return Err(format!("has the negative distance {number}"));
        }
        let numbers = numbers.into_iter().map(|number| if number > 0.0 { number as f32 } else { 0.0 });
        let distances: Vec<f32> = match unit {
            DistanceUnit::Distances => numbers.collect(),
            DistanceUnit::Squares => numbers.map(f32::sqrt).collect(),
            DistanceUnit::Unusable => {
                source.squares(row, &ids, scratch).into_iter().map(|square| source.space.distance(square)).collect()
            }
        };
        let mut ranked = Vec::from_iter(distances.into_iter().zip(ids));
        ranked.sort_unstable_by_key(|&(distance, id)| (distance.to_bits(), id));
        Ok(ranked)
    }
}
