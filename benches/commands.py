"""Times every command and setting of qvis, each as a whole process, to show which are slow beside their neighbours.

    python benches/commands.py fashion-3kx200 fashion-1mx64 --devices cpu cuda [--only REGEX]
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sets

# A line at the margin is a command. Each indented line is a further case: that command with these arguments added.
# The first case of a command makes the files that later commands read, and the others write to `other` instead.
# A line that starts with `+` prepares the next case, and is not listed.
CASES = """
quantize x.npy -o centers.arrow
    --centers 500 --sample 2000 --rounds 10
    --metric cosine --seed 1
    --arcsinh 5 --standardize
    --pca 20
    --code-bytes 16 --code-bits 8
graph x.npy --centers centers.arrow -o graph.arrow
    --k 200
    --nearest-centers 20
    --recall 0.99
    --probes 4
    --probes 4 --rounds 1
    --index exact
    --neighbors graph.arrow
    --neighbors graph.arrow --distances graph.arrow --k 10
    --threads 1 --checkpoint-every 1s
    --memory 700M --device-memory 800M
+ quantize x.npy --code-bytes 16 -o coded.arrow
graph x.npy --centers coded.arrow --index ivf_pq --rerank 3 -o other.arrow
+ graph x.npy --centers centers.arrow --shard 2/2 -o 2.arrow
graph x.npy --centers centers.arrow --shard 1/2 -o 1.arrow
graph --merge 1.arrow 2.arrow -o other.arrow
weights graph.arrow -o weights.arrow
    --perplexity 10 --center-perplexity 2
    --more-perplexities 5,10
    --joint --reverse-edges=false
project centers.arrow -o anchors.parquet
    --dimensions 3 --scale 5
    --perplexity 10 --k 150 --iterations 1000
    --start-from noise --optimizer gains --step 0.2
layout weights.arrow --anchors anchors.parquet -o map.parquet
    --iterations 800 --early-iterations 80 --fade-iterations 80 --late-iterations 80
    --exaggeration 4 --early-exaggeration 12
    --step 1 --momentum 0.9 --early-momentum 0.8 --neighbor-pull 2
    --separation 0
    --tail 0.6
    --anchor-carry 0
    --start map.parquet --start-noise 0
    --start-from principal
    --optimizer gains
    --optimizer sgd
    --repulsion off
    --repulsion sampled --negatives 100
    --repulsion sampled --optimizer sgd
    --repulsion sampled --tail 0.6
    --neighbor-repulsion 1
    --center-pull 1 --center-pull-iterations 400 --center-perplexity 30
layout weights.arrow --anchors anchors.parquet --snapshot-every 40 --snapshot-forces -o film.parquet
export map.parquet --input x.npy --labels y.npy -o result.parquet
    --graph graph.arrow
    --box 0,0,1000,1000
    --anchors anchors.parquet
    --format arrow
    --format csv
    --format npy
    --format fvecs
export film.parquet --snapshots -o snapshots.parquet
plot result.parquet -o map.png
    --color x --as numbers --theme dark --title Title
    --color density --no-legend --no-names --axes
    --box 0,0,30,30 --highlight label=3
    --anchors --size 4000
    --point-size 10
    result.parquet result.parquet
plot result.parquet -o map.html
    --columns center,x --sample 2000000
plot snapshots.parquet --color y.npy -o film.png
    --iteration 200 --forces
evaluate map.parquet --input x.npy --labels y.npy -o scores.json
    --graph graph.arrow --axes x,y
    --sample 3000 --k 5,500 --perplexity 100
place new.npy --input x.npy --centers centers.arrow --map map.parquet -o placed.parquet
    --k 100 --perplexity 30
    --recall 1
embed x.npy --vectors array --labels y.npy --carry label -o embedded.parquet
    --store store --json --verbose
    --metric cosine
    --metric correlation
    --metric inner_product
    --pca 20
embed x.npy --dimensions 3 -o solid.parquet
plot solid.parquet --angle 10,10 -o solid.png
atsne -b x.npy -l y.npy -o atsne.txt
    --vis_iter 100 --early_pull_iter 50 --save_interval 50 --debug_grad --evalue_graph
init x.npy --labels y.npy -o pipeline.toml
run pipeline.toml
    --dry-run
    --set output.page_columns=label
    --force weights --until weights
layout --pipeline pipeline.toml -o copy.parquet
evaluate --pipeline pipeline.toml
place new.npy --pipeline pipeline.toml -o placed.parquet
status pipeline.toml
dag pipeline.toml --format dot
inspect x.npy
    --check
inspect graph.arrow
inspect weights.arrow
inspect map.parquet
verify --repair
gc --older-than 0s --max-size 1G
doctor
schema --markdown
completions bash
"""


def cases() -> list[str]:
    lines, command = [], ""
    for line in CASES.strip().splitlines():
        if line.startswith(" "):
            lines.append(re.sub(r"-o \w+", "-o other", command) + " " + line.strip())
        else:
            command = line
            lines.append(line)
    return lines


def check_complete(qvis: str) -> None:
    """Fails if a stage has a setting that no case gives."""
    tables = json.loads(subprocess.run([qvis, "schema"], capture_output=True, check=True).stdout)["properties"]
    for table in ["quantize", "graph", "weights", "project", "layout", "evaluate", "place"]:
        given = {word.split("=")[0] for case in cases() if case.startswith((table, "embed")) for word in case.split()}
        if missing := [key for key in tables[table]["properties"] if f"--{key.replace('_', '-')}" not in given]:
            sys.exit(f"no case sets these keys of [{table}]: {', '.join(missing)}")


def time_all(arguments: argparse.Namespace, data: Path, device: str) -> dict[str, str]:
    """Each case's seconds. Those that `--only` leaves out are run only if they make a file for the others."""
    times = {}
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        Path(folder, "x.npy").symlink_to(data.resolve())
        Path(folder, "y.npy").symlink_to(data.with_suffix(".labels.npy").resolve())
        vectors = np.load(data, mmap_mode="r")
        np.save(Path(folder, "new.npy"), 1.01 * vectors[: len(vectors) // 10])
        for case in cases():
            is_listed = re.search(arguments.only, case) and not case.startswith("+")
            if not is_listed and re.search("-o other|^embed.*embedded|^atsne", case):
                continue
            command = [arguments.qvis, "--device", device, "--quiet", *shlex.split(case.removeprefix("+"))]
            # Earlier writes must not slow this run's.
            os.sync()
            start = time.perf_counter()
            try:
                subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=arguments.limit, check=True)
                cell = f"{time.perf_counter() - start:.2f}"
            except subprocess.CalledProcessError as failure:
                cell = failure.stderr.strip()
            except subprocess.TimeoutExpired:
                cell = f"over {arguments.limit:g}"
            for other in Path(folder).glob("other.*"):
                other.unlink()
            if is_listed:
                times[case] = cell
    return times


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=sets.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--qvis", type=os.path.abspath, default="target/release/qvis")
    parser.add_argument("--devices", nargs="+", default=["auto"])
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="where the sets are kept")
    parser.add_argument("--only", default="", help="a pattern of the cases to time")
    parser.add_argument("--limit", type=float, default=600, help="the most seconds that a case may take")
    arguments = parser.parse_args()
    check_complete(arguments.qvis)

    columns = {
        f"{name}, {device}": time_all(arguments, sets.make(arguments.folder, name), device)
        for name in arguments.sets
        for device in arguments.devices
    }
    print(f"| {' | '.join(columns)} | Case |\n{'|---' * (len(columns) + 1)}|")
    for case in next(iter(columns.values())):
        print(f"| {' | '.join(times[case] for times in columns.values())} | `{case}` |")


if __name__ == "__main__":
    main()
