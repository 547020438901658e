"""Times each reader beside the Python library that people would use, and measures its memory.

    readers.py QVIS FOLDER [--rows 100000 1000000] [--dimension 128] [--repeats 3] [--only NAME ...]

qvis is timed as a whole process, `qvis inspect FILE --check`, which reads, checks and hashes the vectors and reads the
other columns. The peer is timed from its call to having a NumPy matrix, without its import. Each time is the least of
the repeats, with the file in the page cache. Memory is qvis's peak, mapped files aside, over the size of the f32 matrix.
Linux only.
"""

import argparse
import contextlib
import gzip
import resource
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyarrow import feather
from safetensors.numpy import load_file, save_file

Matrix = NDArray[np.float32]


class Form(NamedTuple):
    write: Callable[[Path, Matrix], Any]
    peer: str
    read: Callable[[Path], Any]


def lists(data: NDArray[Any]) -> pa.Table:
    offsets = np.arange(len(data) + 1, dtype=np.int32) * data.shape[1]
    return pa.table({"id": np.arange(len(data)), "v": pa.ListArray.from_arrays(offsets, data.ravel())})


def from_lists(frame: pl.DataFrame) -> Any:
    return frame["v"].list.to_array(len(frame["v"][0])).to_numpy()


def wide(data: Matrix) -> pl.DataFrame:
    return pl.DataFrame(data).insert_column(0, pl.Series("name", [f"w{row}" for row in range(len(data))]))


def from_wide(frame: pl.DataFrame) -> Any:
    return frame[:, 1:].to_numpy(order="c")


def write_fvecs(path: Path, data: Matrix) -> None:
    np.hstack([np.full((len(data), 1), data.shape[1], np.int32), data.view(np.int32)]).tofile(path)


def read_fvecs(path: Path) -> Any:
    words = np.fromfile(path, np.int32)
    return words.reshape(-1, words[0] + 1)[:, 1:].view(np.float32)


def write_gzip(path: Path, data: Matrix) -> None:
    plain = path.with_suffix("")
    wide(data).write_csv(plain)
    with plain.open("rb") as source, gzip.open(path, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    plain.unlink()


def hdf5(compression: str | None) -> Form:
    def write(path: Path, data: Matrix) -> None:
        with h5py.File(path, "w") as file:
            # Unshuffled floats are beyond LZF, and would be stored as they are.
            file.create_dataset("v", data=data, compression=compression, shuffle=compression == "lzf")

    return Form(write, "h5py", lambda path: h5py.File(path)["v"][:])


def parquet_lists(dtype: str, rows: int | None) -> Form:
    return Form(
        lambda path, data: pq.write_table(lists(data.astype(dtype)), path, row_group_size=rows),
        "polars",
        lambda path: from_lists(pl.read_parquet(path)),
    )


def arrow_lists(compression: str) -> Form:
    return Form(
        lambda path, data: feather.write_feather(lists(data), path, compression=compression),
        "polars",
        lambda path: from_lists(pl.read_ipc(path)),
    )


FORMS = {
    "f32.npy": Form(np.save, "numpy", np.load),
    "f16.npy": Form(lambda path, data: np.save(path, data.astype("f2")), "numpy", np.load),
    "fortran.npy": Form(
        lambda path, data: np.save(path, np.asfortranarray(data)),
        "numpy",
        lambda path: np.ascontiguousarray(np.load(path)),
    ),
    "deflated.npz": Form(
        lambda path, data: np.savez_compressed(path, v=data), "numpy", lambda path: np.load(path)["v"]
    ),
    "a.fvecs": Form(write_fvecs, "numpy", read_fvecs),
    "a.safetensors": Form(lambda path, data: save_file({"v": data}, path), "safetensors", load_file),
    "list.parquet": parquet_lists("f4", None),
    "list-groups.parquet": parquet_lists("f4", 10_000),
    "list-f64.parquet": parquet_lists("f8", None),
    "wide.parquet": Form(
        lambda path, data: pq.write_table(wide(data).to_arrow(), path),
        "polars",
        lambda path: from_wide(pl.read_parquet(path)),
    ),
    "plain.arrow": arrow_lists("uncompressed"),
    "lz4.arrow": arrow_lists("lz4"),
    "plain.h5": hdf5(None),
    "gzip.h5": hdf5("gzip"),
    "lzf.h5": hdf5("lzf"),
    "wide.csv": Form(
        lambda path, data: wide(data).write_csv(path), "polars", lambda path: from_wide(pl.read_csv(path))
    ),
    "counts.csv": Form(
        lambda path, data: wide(data).cast({pl.Float32: pl.Int32}).write_csv(path),
        "polars",
        lambda path: from_wide(pl.read_csv(path)),
    ),
    "packed.csv.gz": Form(write_gzip, "polars", lambda path: from_wide(pl.read_csv(path))),
    "glove.txt": Form(
        lambda path, data: wide(data).write_csv(path, include_header=False, separator=" ", float_precision=5),
        "polars",
        lambda path: from_wide(pl.read_csv(path, has_header=False, separator=" ")),
    ),
    "a.jsonl": Form(
        lambda path, data: pl.DataFrame(lists(data)).write_ndjson(path),
        "polars",
        lambda path: from_lists(pl.read_ndjson(path)),
    ),
}


def clocks() -> tuple[float, float]:
    """The time, and the CPU time of this process and its children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


def seconds(action: Callable[[], Any], repeats: int) -> tuple[float, float]:
    def once() -> Any:
        start = clocks()
        action()
        return np.subtract(clocks(), start)

    wall, cpu = np.min([once() for _ in range(repeats)], axis=0)
    return wall, cpu


def peak_memory(command: list[str]) -> int:
    """The most anonymous memory seen, in bytes, looking every millisecond."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(IndexError, OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, 1024 * int(status.split("RssAnon:")[1].split()[0]))
            time.sleep(0.001)
    return peak


def measure(qvis: str, path: Path, form: Form, data: Matrix, repeats: int) -> str:
    if not path.exists():
        form.write(path, data)
    command = [qvis, "inspect", str(path), "--check"]
    size, memory = path.stat().st_size / 1e6, peak_memory(command) / data.nbytes
    wall, cpu = seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), repeats)
    peer_wall, peer_cpu = seconds(lambda: form.read(path), repeats)
    ours = f"{wall:.3f} | {cpu:.3f} | {size / cpu:.0f} | {memory:.2f}"
    return f"{size:.0f} | {ours} | {form.peer} | {peer_wall:.3f} | {peer_cpu:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("qvis")
    parser.add_argument("folder", type=Path, help="where the files are written and kept")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--dimension", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=FORMS, default=list(FORMS))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print("| Rows | File | MB | Seconds | CPU seconds | MB/s a core | Memory | Peer | Seconds | CPU seconds |")
    print("|---" * 10 + "|")
    for rows in arguments.rows:
        data = 3 * np.random.default_rng(0).standard_normal((rows, arguments.dimension), np.float32)
        for name in arguments.only:
            path = arguments.folder / f"{rows}x{arguments.dimension}-{name}"
            figures = measure(arguments.qvis, path, FORMS[name], data, arguments.repeats)
            print(f"| {rows:,} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
