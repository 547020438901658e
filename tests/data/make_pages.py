"""Writes pages.parquet: lists of 7 counting numbers on many small pages, sound, ragged and with a null."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

assert pa.__version__.startswith("17."), "pyarrow 17 ends pages within rows, which current versions avoid"
values, offsets = np.arange(700, dtype="f4"), np.arange(0, 701, 7, dtype="i4")
columns = {
    "sound": pa.ListArray.from_arrays(offsets, values),
    "ragged": pa.ListArray.from_arrays(offsets - (offsets == 350).astype("i4"), values),
    "null": pa.ListArray.from_arrays(offsets, pa.array(values, mask=values == 500)),
}
path = Path(__file__).with_name("pages.parquet")
pq.write_table(pa.table(columns), path, data_page_size=64, write_batch_size=10, dictionary_pagesize_limit=1000)
