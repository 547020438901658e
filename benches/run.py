"""Times qvis as a whole process on an empty store, and scores its maps beside those of the installed peers.

    python benches/run.py mnist fashion mnist-1mx128 [--device cuda] [-- QVIS OPTIONS]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import forms
import numpy as np
import peers
import pyarrow as pa
import pyarrow.parquet as pq
import sets
from scores import DEPTH, Scorer

Row = dict[str, Any]
STAGES = ["quantize", "graph", "weights", "project", "layout"]
GIB = 2**30


def peak_memory(process: subprocess.Popen[bytes]) -> int:
    """The most bytes that the process is seen to hold, mapped files aside, looking every 10 ms."""
    peak = 0
    with suppress(OSError):
        while process.returncode is None:
            held = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, 1024 * int(held[1]) if held else 0)
            time.sleep(0.01)
    return peak


def embed(command: list[str]) -> Row:
    """The wall time, memory and summary of one run."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, ThreadPoolExecutor(1) as watcher:
        host = watcher.submit(peak_memory, process)
        output, _ = process.communicate()
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    summary = json.loads(output)
    waits = summary["seconds"]
    row = {"seconds": seconds, "start": waits["input"] + waits["device"], **{stage: waits[stage] for stage in STAGES}}
    row |= {"finish": seconds - sum(list(row.values())[1:]), "host GiB": host.result() / GIB}
    if peak := summary["device"]["peak_memory"]:
        row["GPU GiB"] = peak / GIB
    graph = next(stage for stage in summary["stages"] if stage["stage"] == "graph")
    return row | {"probes": graph["probes"], "rounds": graph.get("rounds", 0)}


def graph_recall(store: Path, scorer: Scorer) -> float:
    for path in (path for path in store.rglob("*") if path.is_file()):
        with pa.memory_map(str(path)) as file:
            if file.read(6) == b"ARROW1" and "distances" in (reader := pa.ipc.open_file(file)).schema.names:
                found = np.stack(reader.read_all()["neighbors"].take(scorer.rows).to_numpy())
                return scorer.shared(found, min(found.shape[1], DEPTH))
    sys.exit(f"there is no graph in {store}")


def measure(arguments: argparse.Namespace, options: list[str], data: Path, scorer: Scorer | None) -> Row:
    """The run of median time, and the scores of the last, which all runs share."""
    runs, scores = [], {}
    for repeat in range(1, arguments.repeats + 1):
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            result, store = Path(folder, "map.parquet"), Path(folder, "store")
            files = [str(forms.convert(data, arguments.form)), "-o", str(result)]
            files += [] if arguments.no_store else ["--store", str(store)]
            # Earlier writes must not slow this run's.
            os.sync()
            runs.append(embed([arguments.qvis, "embed", *files, "--device", arguments.device, "--json", "-q", *options]))
            if scorer and repeat == arguments.repeats:
                table = pq.read_table(result)
                points = np.column_stack([table[axis].to_numpy() for axis in "xyz" if axis in table.column_names])
                scores = ({} if arguments.no_store else {"recall": graph_recall(store, scorer)}) | scorer(points)
    return sorted(runs, key=lambda run: run["seconds"])[(len(runs) - 1) // 2] | scores


def show(rows: list[Row]) -> None:
    """As a Markdown table."""

    def cell(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    names = list(dict.fromkeys(name for row in rows for name in row))
    for line in [names, ["---"] * len(names), *([cell(row.get(name, "")) for name in names] for row in rows)]:
        print(f"| {' | '.join(line)} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=sets.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--qvis", default="target/release/qvis")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="where the sets are kept")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=peers.installed())
    parser.add_argument("--form", choices=forms.FORMS, default="f32", help="how qvis is given the set")
    parser.add_argument("--no-store", action="store_true")
    parser.add_argument("--no-scores", action="store_true")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, options = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]

    rows = []
    for name in arguments.sets:
        data = sets.make(arguments.folder, name)
        scorer = None if arguments.no_scores else Scorer(data)
        rows.append({"set": name, "tool": "qvis", **measure(arguments, options, data, scorer)})
        for peer in arguments.peers:
            seconds, points = peers.run(peer, np.load(data))
            rows.append({"set": name, "tool": peer, "seconds": seconds, **(scorer(points) if scorer else {})})
    show(rows)


if __name__ == "__main__":
    main()
