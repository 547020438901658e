use arrow_array::{Float64Array, NullArray, TimestampSecondArray};

use super::*;

fn map(centers: &[u32]) -> MapRows {
    let positions = Vec::from_iter((0..3 * centers.len()).map(|value| value as f32));
    MapRows {
        positions: Matrix::new(positions, 3),
        centers: Some(centers.to_vec().into()),
        rows: None,
        provenance: None,
    }
}

fn columns(columns: Vec<(&str, ArrayRef)>) -> Columns {
    Columns {
        labels: Some(columns[0].0.into()),
        columns: columns.into_iter().map(|(name, values)| Column::new(name, values)).collect(),
    }
}

fn written(table: &RecordBatch, format: Format) -> Vec<u8> {
    let mut bytes = vec![];
    write(table, format, &mut bytes).unwrap();
    bytes
}

#[test]
fn empty_columns_and_zoned_times_are_written() {
    let times = TimestampSecondArray::from(vec![86_400]).with_timezone("Europe/Berlin");
    let table =
        join(&map(&[4]), &columns(vec![("none", Arc::new(NullArray::new(1))), ("at", Arc::new(times))]), None).unwrap();
    assert_eq!(written(&table, Format::Csv), b"x,y,z,center,none,at\n0.0,1.0,2.0,4,,1970-01-02T00:00:00Z\n");
    assert!(written(&table, Format::Parquet).ends_with(b"PAR1"));
}

#[test]
fn a_majority_ignores_missing_labels_and_a_tie_goes_to_the_first() {
    let labels = [None, None, Some(f64::NAN), Some(2.0), Some(7.0), Some(7.0), Some(5.0), Some(3.0), None];
    let labels = columns(vec![("points", Arc::new(Float64Array::from(labels.to_vec())))]);
    let positions = Matrix::new(vec![0.0; 8], 2);
    let four = crate::artifact::Anchors {
        vectors: positions.clone(),
        positions,
        shares: vec![0.25; 4].into(),
        variances: vec![0.0; 4].into(),
        factor: 1.0,
    };
    let table = anchors(&four, &map(&[0, 0, 0, 0, 0, 0, 1, 1, 2]), &labels).unwrap();
    let expected = "x,y,center,points,map_x,map_y,map_z,input_points,purity\n\
                    0.0,0.0,0,6,7.5,8.5,9.5,7.0,0.6666667\n\
                    0.0,0.0,1,2,19.5,20.5,21.5,5.0,0.5\n\
                    0.0,0.0,2,1,24.0,25.0,26.0,,\n\
                    0.0,0.0,3,0,,,,,\n";
    assert_eq!(String::from_utf8(written(&table, Format::Csv)).unwrap(), expected);
}

#[test]
fn an_empty_box_gives_an_empty_table() {
    let (kept, columns) = within(&map(&[0, 1]), &Columns::default(), &"50,0,60,9".parse().unwrap()).unwrap();
    let table = join(&kept, &columns, None).unwrap();
    assert_eq!(written(&table, Format::Tsv), b"x\ty\tz\tcenter\trow\n");
    assert_eq!(npyz::NpyFile::new(&written(&table, Format::Npy)[..]).unwrap().shape(), [0, 3]);
}
