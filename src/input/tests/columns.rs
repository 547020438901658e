//! Tests that carried columns keep their spelling, order and type.

use std::sync::Arc;

use arrow_array::{
    Date32Array, DictionaryArray, Float64Array, Int8Array, Int64Array, StringArray, TimestampMicrosecondArray,
    TimestampNanosecondArray, cast::AsArray,
};
use arrow_schema::{DataType, TimeUnit};

use super::*;
use crate::input::concatenate::concatenate;

#[test]
fn codes_keep_their_spelling_and_measurements_are_numbers() {
    let read = |values: [&str; 3], selection| {
        let text = String::from_iter(values.iter().cycle().take(9).map(|value| format!("[1 2],{value}\n")));
        let read = Contents::file("a.csv", format!("v,c\n{text}"), selection).unwrap();
        (read.columns.get("c").unwrap().values.data_type().is_numeric(), read.column("c")[..3].join(" "))
    };
    for codes in [["1.1", "1.10", "1.2"], ["008.45", "1.5", "2.5"], ["-07", "1", "2"]] {
        assert_eq!(read(codes, ""), (false, codes.join(" ")));
    }
    for labels in [["250.10", "250.20", "401.90"], ["1E3", "2E4", "1E5"], ["True", "False", "True"]] {
        assert_eq!(read(labels, "labels = 'c'"), (false, labels.join(" ")));
    }
    assert_eq!(read(["0.10", "0.25", "1.50"], ""), (true, "0.1 0.25 1.5".into()));
    assert_eq!(read(["1.0", "2.0", "0.25"], "labels = 'c'"), (true, "1.0 2.0 0.25".into()));
}

fn joined(first: impl arrow_array::Array + 'static, second: impl arrow_array::Array + 'static) -> ArrayRef {
    concatenate(&[vec![Arc::new(first)], vec![Arc::new(second)]], 1).unwrap().remove(0)
}

#[test]
fn shards_of_other_types_meet_without_loss() {
    let micro = || TimestampMicrosecondArray::from(vec![1]);
    let times = joined(micro().with_timezone("UTC"), TimestampNanosecondArray::from(vec![1]).with_timezone("UTC"));
    assert_eq!(*times, TimestampNanosecondArray::from(vec![1000, 1]).with_timezone("UTC"));
    assert_eq!(*joined(Date32Array::from(vec![1]), micro()), TimestampMicrosecondArray::from(vec![86_400_000_000, 1]));
    let zones = joined(micro().with_timezone("Europe/Berlin"), micro().with_timezone("UTC"));
    assert_eq!(*zones.data_type(), DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())));
    let ids = joined(Int64Array::from(vec![(1 << 53) + 1]), Float64Array::from(vec![0.5]));
    assert_eq!(ids.as_string::<i64>().value(0), "9007199254740993");
}

#[test]
fn categories_are_listed_once_in_their_order() {
    let categories = |keys: Vec<i8>, names: Vec<&str>| {
        DictionaryArray::new(Int8Array::from(keys), Arc::new(StringArray::from(names)))
    };
    let column =
        joined(categories(vec![2, 1], vec!["naive", "early", "late"]), categories(vec![1, 0], vec!["late", "dead"]));
    let column = column.as_any_dictionary();
    assert_eq!(**column.values(), StringArray::from(vec!["naive", "early", "late", "dead"]));
    assert_eq!(column.normalized_keys(), [2, 1, 3, 2]);

    let column: ArrayRef = Arc::new(categories(vec![2, 1, 0, 2], vec!["naive", "early", "late"]));
    let classes = Classes::of(std::slice::from_ref(&column)).unwrap().in_order_of(&column).unwrap();
    assert_eq!(
        (classes.names.join(" "), classes.codes, classes.counts),
        ("naive early late".into(), vec![3, 2, 1, 3], vec![1, 1, 2])
    );
}

#[test]
fn numpy_times_are_times() {
    let vectors = npy("'|u1'", "(2, 1)", &[0, 1]);
    let days = npy("'<M8[D]'", "(2,)", bytemuck::bytes_of(&[1, i64::MIN]));
    let read = Contents::files(&[("a.npy", &vectors), ("l.npy", &days)], "labels = 'l.npy'").unwrap();
    assert_eq!(read.labels(), ["1970-01-02", "∅"]);
}
