//! The values that pad a list of neighbours.

/// Returns whether an id marks a missing neighbour. The marker is −1, which an unsigned type stores as its largest
/// value.
pub fn is_gap(id: f64) -> bool {
    [-1.0, u32::MAX.into(), u64::MAX as f64].contains(&id)
}
