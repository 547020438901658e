//! Parquet, whose parts are its row groups.

use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::{
    ProjectionMask,
    arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
};

use super::{
    damaged,
    table::{Parts, Table, Take},
};
use crate::{error::Result, input::source::Source};

struct Parquet {
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

pub fn open(bytes: Bytes) -> Result<Box<dyn Source>> {
    let metadata = ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new()).map_err(damaged)?;
    Table::open(Parquet { bytes, metadata })
}

impl Parts for Parquet {
    const FORMAT: &str = "Parquet";

    fn size(&self) -> usize {
        self.bytes.len()
    }

    fn decodes(&self) -> bool {
        true
    }

    fn schema(&self) -> &Schema {
        self.metadata.schema()
    }

    fn parts(&self) -> Vec<usize> {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize).collect()
    }

    fn read(&self, part: usize, columns: &[usize], batch: usize, take: &mut Take) -> Result<()> {
        // A projection comes back in the file's order.
        let mut sorted = columns.to_vec();
        sorted.sort_unstable();
        let places: Vec<_> = columns.iter().map(|column| sorted.partition_point(|other| other < column)).collect();
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), self.metadata.clone())
            .with_row_groups(vec![part])
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), sorted))
            .with_batch_size(batch)
            .build()
            .map_err(damaged)?;
        for batch in batches {
            let batch = batch.map_err(damaged)?;
            if !take(places.iter().map(|&place| batch.column(place).clone()).collect())? {
                break;
            }
        }
        Ok(())
    }
}
