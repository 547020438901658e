"""Writes the files in forms/ with the libraries that people use. Each holds the same 12 x 4 matrix.

Value (i, j) is ((7i + 5j) mod 13) / 4 - 1, or in a file named int-* (7i + 5j) mod 13.
A file named *-kind.* also has the column `kind`, which repeats cat, dög and a missing value.
"""

import gzip
import io
import json
import shutil
import struct
from pathlib import Path

import anndata
import h5py
import hdf5plugin
import hdf5storage
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse
from safetensors.numpy import save_file

WHOLE = (7 * np.arange(12)[:, None] + 5 * np.arange(4)) % 13
X = (WHOLE / 4 - 1).astype("f4")
KIND = ["cat", "dög", None] * 4
NESTED = pd.DataFrame({"kind": KIND, "year": range(2000, 2012), "embedding": list(X.astype("f8"))})
WIDE = pd.DataFrame(X, columns=["PC1", "PC2", "PC3", "PC4"], index=np.arange(12) ** 2 % 7).assign(kind=KIND)
# Spark's vectors, of which every other one is sparse.
SPARK = [
    {"type": 1, "values": row.tolist()}
    if number % 2
    else {"type": 0, "size": 4, "indices": row.nonzero()[0].tolist(), "values": row[row != 0].tolist()}
    for number, row in enumerate(X)
]


def numpy_files(out: Path) -> None:
    arrays = {
        "f16": X.astype("f2"),
        "f64": X.astype("f8"),
        "big-endian": X.astype(">f4"),
        "fortran": np.asfortranarray(X),
        "fortran-images-big-endian": np.asfortranarray(X.reshape(12, 2, 2).astype(">f8")),
        "images": X.reshape(12, 2, 2),
        **{f"int-{code}": WHOLE.astype(code) for code in ("u1", "i2", "u4", "i8")},
    }
    for name, array in arrays.items():
        np.save(out / f"{name}.npy", array)
    # Python 2 printed the shape's long integers with an L.
    header = b"{u'descr': '<f4', u'fortran_order': False, u'shape': (12L, 4L), }".ljust(69) + b"\n"
    (out / "python-2.npy").write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + X.tobytes())
    for version in (2, 3):
        with (out / f"version-{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, X, version=(version, 0))
    np.savez(out / "stored.npz", x=X, names=np.array(KIND, dtype=object), seed=3)
    np.savez_compressed(out / "deflated.npz", x=X, y=np.array(list("abä") * 4), flag=WHOLE[:, 0] > 5)


def raw_files(out: Path) -> None:
    def vecs(array: np.ndarray) -> bytes:
        return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in array)

    (out / "a.fvecs").write_bytes(vecs(X))
    (out / "a.fvecs.gz").write_bytes(gzip.compress(vecs(X), mtime=0))
    (out / "int-a.bvecs").write_bytes(vecs(WHOLE.astype("u1")))
    (out / "int-a.ivecs").write_bytes(vecs(WHOLE.astype("i4")))
    for name, array in {"a.fbin": X, "int-a.u8bin": WHOLE.astype("u1"), "int-a.i8bin": WHOLE.astype("i1")}.items():
        (out / name).write_bytes(struct.pack("<ii", *array.shape) + array.tobytes())
    save_file({"embeddings": X.astype("f2"), "bias": X[0]}, out / "f16.safetensors", {"format": "pt"})
    # NumPy has no bfloat16, which is the upper half of a float32.
    header = json.dumps({"weight": {"dtype": "BF16", "shape": X.shape, "data_offsets": [0, 2 * X.size]}}).encode()
    halves = (X.view("u4") >> 16).astype("u2").tobytes()
    (out / "bf16.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + halves)


def arrow_files(out: Path) -> None:
    for codec in ("snappy", "zstd", "gzip", "lz4", "brotli"):
        NESTED.to_parquet(out / f"{codec}-kind.parquet", compression=codec, row_group_size=7)
    WIDE.astype({"kind": "category", "PC2": "f8"}).to_parquet(out / "wide-kind.parquet")
    NESTED.to_feather(out / "lz4-kind.feather", chunksize=5)
    images = pa.array(WHOLE.reshape(12, 2, 2).tolist(), pa.list_(pa.list_(pa.uint8())))
    tokens = [[1] * (row % 4) for row in range(12)]
    pq.write_table(pa.table({"tokens": tokens, "image": images}), out / "int-images.parquet")
    frame = pl.DataFrame({"kind": KIND, "vector": X})
    frame.write_parquet(out / "polars-kind.parquet")
    frame.with_columns(pl.col("vector").arr.to_list()).write_ipc(out / "views-kind.arrow")
    frame.cast({"kind": pl.Categorical}).write_ipc_stream(out / "stream-kind.arrows", compression="zstd")
    NESTED.assign(embedding=[str(row) for row in X.tolist()]).to_parquet(out / "printed-kind.parquet")
    fields = [
        ("type", pa.int8()),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.int32())),
        ("values", pa.list_(pa.float64())),
    ]
    pq.write_table(
        pa.table({"kind": KIND, "v": pa.array(SPARK, pa.struct(fields)), "weight": X[:, 0]}), out / "spark-kind.parquet"
    )
    shards = out / "shards-kind.d"
    shards.mkdir()
    for part in (1, 2, 10):
        rows = {1: slice(0, 2), 2: slice(2, 3), 10: slice(3, 12)}[part]
        NESTED[rows].to_parquet(shards / f"part-{part}.parquet", index=False)
    NESTED[:0].to_parquet(shards / "part-0.parquet", index=False)
    (shards / "_SUCCESS").touch()
    (shards / "state.json").write_text("{}\n")


def text_files(out: Path) -> None:
    lists = NESTED.assign(embedding=X.tolist())
    WIDE.to_csv(out / "pandas-kind.csv")
    WIDE.to_csv(out / "german-kind.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    WIDE.to_csv(out / "utf-16-kind.txt", index=False, sep="\t", encoding="utf-16")
    WIDE.to_csv(out / "gzip-kind.tsv.gz", index=False, sep="\t", compression={"method": "gzip", "mtime": 0})
    pd.DataFrame(X).to_csv(out / "numbered.csv", index=False)
    lists.to_csv(out / "lists-kind.csv", index=False)
    with np.printoptions(linewidth=14):
        NESTED.to_csv(out / "printed-kind.csv", index=False)
    lists.to_json(out / "records-kind.jsonl", orient="records", lines=True)
    lists.to_json(out / "records-kind.json", orient="records", indent=1)
    for orient in ("columns", "index", "split", "table"):
        WIDE.reset_index(drop=True).to_json(out / f"{orient}-kind.json", orient=orient)
    lists.to_json(out / "nested-columns-kind.json", indent=1)
    pd.DataFrame(X).to_json(out / "numbered-columns.json")
    records = json.loads(lists.to_json(orient="records"))
    (out / "jq-kind.json").write_text("".join(json.dumps(record, indent=2) + "\n" for record in records))
    (out / "answer-kind.json").write_text(json.dumps({"object": "list", "data": records, "usage": {"tokens": 9}}))
    store = {"kind": KIND, "embeddings": X.tolist(), "uris": None, "included": ["embeddings"]}
    (out / "store-kind.json").write_text(json.dumps(store))
    (out / "words.json").write_text(json.dumps(dict(zip("abcdefghijkl", X.tolist(), strict=True))))
    (out / "spark.jsonl").write_text("".join(json.dumps({"v": vector}) + "\n" for vector in SPARK))
    printed = [f"(4,{row['indices']},{row['values']})" if "size" in row else str(row["values"]) for row in SPARK]
    pd.DataFrame({"v": printed, "band": pd.cut(X[:, 0], 3)}).to_csv(out / "spark.csv", index=False)
    evec = "".join(
        f"{f'S{number}':>8}" + "".join(f"{value:9.4f}" for value in row) + "  Case\n" for number, row in enumerate(X)
    )
    (out / "smartpca.evec").write_text("    #eigvals:    9.000    5.500    2.250    1.000\n" + evec)
    np.savetxt(out / "savetxt.txt", X, header="made by savetxt")
    words = ['"', "nan", ",", "1984", "#", '"', *"abcdef"]
    glove = "".join(" ".join([word, *map(str, row)]) + "\n" for word, row in zip(words, X, strict=True))
    (out / "glove.txt").write_text(glove)
    (out / "word2vec.vec").write_text("12 4\n" + glove.replace("\n", " \n"))
    largevis = io.StringIO()
    np.savetxt(largevis, X, "%g", header="12 4", comments="")
    (out / "largevis.txt").write_text(largevis.getvalue())


def hdf5_files(out: Path) -> None:
    obs = pd.DataFrame({"kind": pd.Categorical(KIND), "reads": pd.array([5, None] * 6, "Int64"), "ok": WHOLE[:, 0] > 5})
    cells = anndata.AnnData(scipy.sparse.csr_matrix(X), obs=obs.set_axis([f"cell{i}" for i in range(12)]))
    cells.obsm["X_pca"], cells.obsm["X_umap"] = X, X[:, :2]
    cells.write_h5ad(out / "anndata-kind.h5ad", compression="gzip")
    cells.obs["kind"] = cells.obs["kind"].cat.as_ordered()
    cells.obsm["X_pca"], cells.obsm["X_pca/harmony"] = X + 1, X
    cells.uns["neighbors"] = {"params": {"use_rep": "X_pca/harmony"}}
    cells.write_h5ad(out / "numbered-kind.h5ad", compat="0.14")
    with h5py.File(out / "compound-kind.h5ad", "w") as file:
        file["obs"] = np.array([(f"cell{i}", [0, 1, -1][i % 3]) for i in range(12)], [("index", "S6"), ("kind", "i1")])
        file["obsm"] = np.array([(row[:2], row) for row in X], [("X_umap", "f8", 2), ("X_pca", "f4", 4)])
        file["uns/kind_categories"] = np.array([b"cat", "dög".encode()])
    with h5py.File(out / "ann-benchmarks.hdf5", "w") as file:
        file["train"], file["test"], file.attrs["distance"] = X, X[:3], "angular"
    with h5py.File(out / "lzf.h5", "w") as file:
        file.create_dataset("run/features", data=X.astype(">f8"), chunks=(8, 3), compression="lzf")
    plugins = {"zstd": hdf5plugin.Zstd(), "lz4": hdf5plugin.LZ4()}
    plugins |= {f"blosc-{codec}": hdf5plugin.Blosc(codec) for codec in ("blosclz", "lz4", "zstd", "zlib")}
    for name, plugin in plugins.items():
        with h5py.File(out / f"{name}.h5", "w") as file:
            # A chunk is stored as it is unless it shrinks, so this one is mostly empty.
            file.create_dataset("x", data=X, chunks=(256, 4), maxshape=(None, 4), **plugin)
    for libver, others in (("earliest", 0), ("latest", 0), ("latest", 12)):
        with h5py.File(out / f"virtual-{libver}-{others}.h5", "w", libver=(libver, "latest")) as file:
            file["x"], file["elsewhere"] = X, h5py.ExternalLink("absent.h5", "x")
            layout = h5py.VirtualLayout(X.shape, "f4")
            layout[:] = h5py.VirtualSource(".", "x", X.shape)
            file.create_virtual_dataset("view", layout)
            file.update({f"note{number}": number for number in range(others)})
    with h5py.File(out / "bf16.h5", "w") as file:
        kind = h5py.h5t.IEEE_F32LE.copy()
        kind.set_fields(15, 7, 8, 0, 7)
        kind.set_precision(16)
        kind.set_size(2)
        h5py.h5d.create(file.id, b"x", kind, h5py.h5s.create_simple(X.shape)).write(h5py.h5s.ALL, h5py.h5s.ALL, X)
    with h5py.File(out / "cells.loom", "w") as file:
        file.create_dataset("matrix", data=X.T, compression="gzip")
        file["row_attrs/Gene"], file["col_attrs/CellID"] = list("abcd"), [f"cell{i}" for i in range(12)]
    variables = {"data": X.astype("f8"), "year": np.arange(2000.0, 2012), "note": "made by hdf5storage"}
    hdf5storage.savemat(str(out / "matlab.mat"), variables, format="7.3", store_python_metadata=False)


if __name__ == "__main__":
    forms = Path(__file__).parent / "forms"
    shutil.rmtree(forms, ignore_errors=True)
    forms.mkdir()
    for write in (numpy_files, raw_files, arrow_files, text_files, hdf5_files):
        write(forms)
