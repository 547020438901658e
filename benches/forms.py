"""Saves a set in the other forms in which embeddings are published."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FORMS = ["f32", "f16", "i8", "shards"]
# Hugging Face's `datasets` writes files of up to 500 MB, in groups of 1,000 rows.
SHARD_BYTES, GROUP_ROWS = 500_000_000, 1000


def convert(data: Path, form: str) -> Path:
    """The file or folder that has the set in this form, which is made if it is not there."""
    path = data if form == "f32" else data.with_suffix(".shards" if form == "shards" else f".{form}.npy")
    if path.exists():
        return path
    vectors = np.load(data, mmap_mode="r")
    if form == "f16":
        np.save(path, vectors.astype("f2"))
    elif form == "i8":
        np.save(path, np.rint(vectors * (127 / np.abs(vectors).max())).astype("i1"))
    else:
        path.mkdir()
        shards = np.array_split(vectors, -(-vectors.nbytes // SHARD_BYTES))
        for number, shard in enumerate(shards):
            column = pa.ListArray.from_arrays(np.arange(len(shard) + 1) * shard.shape[1], shard.ravel())
            file = path / f"train-{number:05}-of-{len(shards):05}.parquet"
            pq.write_table(pa.table({"embedding": column}), file, row_group_size=GROUP_ROWS)
    return path
