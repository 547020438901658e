//! The values that pad a list of neighbours.

/// Whether an id marks a missing neighbour. In an unsigned type, −1 is the largest value.
pub fn is_gap(id: f64) -> bool {
    [-1.0, u32::MAX.into(), u64::MAX as f64].contains(&id)
}
