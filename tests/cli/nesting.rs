//! Columns that are nested deeper than the limit are refused wherever a table is opened.

use std::sync::Arc;

use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Field, Schema};

use crate::common::*;

const TOO_DEEP: &str = "limit of 32 levels";

/// Returns a Parquet file with no rows, whose one column is nested `depth` levels deep. Its Thrift footer is put
/// together here, since no writer nests as deeply as these tests do.
fn parquet(depth: usize) -> Vec<u8> {
    // The footer starts with the version, and a list of schema elements whose length is a varint of three bytes.
    let mut footer = vec![0x15, 2, 0x19, 0xfc];
    let length = depth + 1;
    footer.extend([length as u8 | 128, (length >> 7) as u8 | 128, (length >> 14) as u8]);
    // The elements are required groups of one child each, and then a required float.
    footer.extend(b"\x35\x00\x18\x01a\x15\x02\x00".repeat(depth));
    footer.extend(b"\x15\x08\x25\x00\x18\x01a\x00");
    // There are no rows and no row groups.
    footer.extend(b"\x16\x00\x19\x0c\x00");
    [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

/// Returns the same table as an Arrow file and as an Arrow stream.
fn arrow(depth: usize) -> [Vec<u8>; 2] {
    let wrap = |inner, _| Field::new_list("a", Arc::new(inner), false);
    let schema = Schema::new(vec![(1..depth).fold(Field::new("a", DataType::Float32, false), wrap)]);
    let file = FileWriter::try_new(vec![], &schema).unwrap().into_inner().unwrap();
    [file, StreamWriter::try_new(vec![], &schema).unwrap().into_inner().unwrap()]
}

#[test]
fn the_limit_is_as_stated() {
    let dir = Dir::new();
    for (depth, words) in [(32, "no rows"), (33, TOO_DEEP), (100, TOO_DEEP)] {
        let [file, stream] = arrow(depth);
        for (name, bytes) in [("a.parquet", parquet(depth)), ("a.arrow", file), ("a.arrows", stream)] {
            dir.write(name, bytes);
            dir.refuses(&format!("inspect {name}"), &[name, words]);
        }
    }
}

#[test]
fn no_command_overflows_its_stack() {
    let dir = Dir::new().with_pipeline();
    dir.write("deep.parquet", parquet(100_000));
    dir.write("deep.arrow", &arrow(100)[0]);
    for file in ["deep.parquet", "deep.arrow"] {
        for command in [
            "embed FILE -o m.parquet",
            "embed a.npy --labels FILE -o m.parquet",
            "plot FILE -o m.png",
            "project FILE -o anchors.parquet",
        ] {
            dir.refuses(&command.replace("FILE", file), &[file, TOO_DEEP]);
        }
    }
}
