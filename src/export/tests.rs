//! Tests of the exported tables, through the bytes that are written.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, DictionaryArray, Float64Array, Int32Array, ListArray, NullArray, RecordBatch, StringArray,
    StringViewArray, StructArray, TimestampSecondArray, cast::AsArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, TimeUnit};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::*;
use crate::{
    artifact::Anchors,
    input::{Column, Columns},
    matrix::Matrix,
};

/// Returns a 3D map with a point for each of the `centers`, at (0, 1, 2), (3, 4, 5) and so on.
fn map(centers: &[u32]) -> MapRows {
    let positions = Vec::from_iter((0..3 * centers.len()).map(|value| value as f32));
    MapRows {
        positions: Matrix::new(positions, 3),
        centers: Some(centers.to_vec().into()),
        rows: None,
        provenance: None,
    }
}

/// Returns the named columns, of which the first holds the labels.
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
    let four_anchors = Anchors {
        vectors: positions.clone(),
        positions,
        shares: vec![0.25; 4].into(),
        variances: vec![0.0; 4].into(),
        factor: 1.0,
    };
    let table = anchors(&four_anchors, &map(&[0, 0, 0, 0, 0, 0, 1, 1, 2]), &labels).unwrap();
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

#[test]
fn a_subset_holds_no_byte_of_the_other_rows() {
    let text = ["the text of the first row", "the secret of the second row"];
    let views: ArrayRef = Arc::new(StringViewArray::from(text.to_vec()));
    let categories: ArrayRef = Arc::new(DictionaryArray::new(Int32Array::from(vec![0, 1]), views.clone()));
    let listed = |values: &ArrayRef| -> ArrayRef {
        let item = Field::new_list_field(values.data_type().clone(), true);
        Arc::new(ListArray::new(item.into(), OffsetBuffer::from_lengths([1, 1]), values.clone(), None))
    };
    let record: ArrayRef =
        Arc::new(StructArray::try_from(vec![("a", listed(&views)), ("b", categories.clone())]).unwrap());
    for column in [listed(&views), listed(&categories), views, categories, record] {
        let (kept, columns) =
            within(&map(&[0, 0]), &columns(vec![("c", column)]), &"0,0,1,1".parse().unwrap()).unwrap();
        for format in [Format::Arrow, Format::Parquet] {
            let bytes = written(&join(&kept, &columns, None).unwrap(), format);
            let has = |words: &[u8]| bytes.windows(words.len()).any(|window| window == words);
            assert!(has(b"first row") && !has(b"secret"), "{format:?} of {}", columns.columns[0].values.data_type());
        }
    }
}

#[test]
fn parquet_keeps_the_order_of_categories_and_the_type_of_times() {
    // The codes of 3 categories take one byte each, and those of 300 take two.
    for count in [3, 300] {
        // The rows fill two row groups, and some have no category. The last category has no row.
        let rows = 140_000;
        let names = StringArray::from_iter_values((0..count).map(|name| format!("c{}", count - name)));
        let keys = Int32Array::from_iter((0..rows).map(|row| (row % 11 != 0).then_some((row * 7 + 1) % (count - 1))));
        let phase: ArrayRef = Arc::new(DictionaryArray::new(keys, Arc::new(names)));
        let mut columns = columns(vec![
            ("phase", phase.clone()),
            ("at", Arc::new(TimestampSecondArray::from_iter_values(0..rows.into()))),
        ]);
        columns.columns[0].is_ordered = true;
        let bytes = written(&join(&map(&vec![0; rows as usize]), &columns, None).unwrap(), Format::Parquet);
        let reader =
            ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).unwrap().with_batch_size(1 << 17);
        for (batch, first) in reader.build().unwrap().map(Result::unwrap).zip([0, 1 << 17]) {
            let expected = phase.slice(first, batch.num_rows());
            assert_eq!(batch["phase"].as_any_dictionary().values(), expected.as_any_dictionary().values());
            assert_eq!(&batch["phase"], &expected);
            assert_eq!(batch.schema().field_with_name("phase").unwrap().dict_is_ordered(), Some(true));
            assert_eq!(*batch["at"].data_type(), DataType::Timestamp(TimeUnit::Millisecond, None));
        }
    }
}
