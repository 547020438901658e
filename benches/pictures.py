"""Times `qvis plot` on a synthetic map of 100 clusters: python benches/pictures.py QVIS FOLDER [--rows N]."""

import argparse
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CASES = {
    "classes, whole numbers": "--color label -o p.png",
    "classes, text": "--color name -o p.png",
    "numbers": "--color score -o p.png",
    "density": "--color density -o p.png",
    "page": "--color label -o p.html",
}


def write_map(path: Path, rows: int) -> None:
    """With the row groups and plain numbers of a map that qvis writes."""
    random = np.random.default_rng(0)
    label = random.integers(0, 100, rows)
    x, y = random.uniform(-100, 100, (2, 100)).astype("f4")[:, label] + 5 * random.standard_normal((2, rows), "f4")
    name = pa.array([f"topic {number}" for number in range(100)]).take(label)
    columns = {"x": x, "y": y, "label": label, "name": name, "score": x * y}
    table = pa.table(columns, metadata={"qvis.labels": "label"})
    pq.write_table(table, path, row_group_size=1 << 17, compression="none", use_dictionary=["name"])


def timed(command: list[str], folder: Path) -> tuple[float, float, float]:
    """The seconds of the whole process, and of its reading and drawing."""
    start = time.perf_counter()
    log = subprocess.run([*command, "-v"], cwd=folder, capture_output=True, text=True, check=True).stderr
    whole = time.perf_counter() - start
    phases = {words[3]: words[2] for words in map(str.split, log.splitlines()) if len(words) == 4}
    return whole, float(phases["read"]), float(phases["draw"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qvis", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write_map(arguments.folder / "map.parquet", arguments.rows)

    print("| Case | Whole process | Read | Draw and write |\n|---|---|---|---|")
    for case, options in CASES.items():
        command = [str(arguments.qvis.resolve()), "plot", "map.parquet", *options.split()]
        best = min(timed(command, arguments.folder) for _ in range(5))
        print(f"| {case} |", " | ".join(f"{seconds:.2f} s" for seconds in best), "|")


if __name__ == "__main__":
    main()
