use std::path::Path;

use arrow_array::{cast::AsArray, types::UInt8Type};

use super::*;

#[test]
fn the_sample_has_the_values_of_the_published_table() {
    let selection = Selection { labels: Some("digit".into()), ..Selection::default() };
    let input = open(Path::new("data-samples/digits.parquet"), &selection, Path::new("")).unwrap();
    let vectors = input.vectors().unwrap();
    assert_eq!(vectors.shape(), Shape { rows: 5620, dimension: 64 });
    let mut values = vec![0.0; 5620 * 64];
    values.chunks_mut(64).enumerate().for_each(|(row, out)| vectors.read(row, out));
    assert_eq!(values[..8], [0., 1., 6., 15., 12., 1., 0., 0.]);
    assert_eq!(values.iter().sum::<f64>(), 1_766_476.0);
    let digits = input.columns().unwrap().table["digit"].as_primitive::<UInt8Type>().clone();
    assert_eq!(digits.values().iter().map(|&digit| u32::from(digit)).sum::<u32>(), 25_263);

    let singles: Vec<_> = values.iter().map(|&value| value as f32).collect();
    let in_memory = Vectors::from(crate::matrix::Matrix::new(singles, 64));
    assert_eq!(vectors.checked_hash().unwrap(), in_memory.checked_hash().unwrap());
}
