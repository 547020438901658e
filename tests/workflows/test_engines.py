"""The Makefile and the Snakefile, under the real programs."""

import re
from pathlib import Path

import numpy as np
from conftest import ROOT, run


def same_as_a_run(folder, *settings):
    run("qvis", "run", *(f"--set={setting}" for setting in settings))
    names = ["centers.arrow", "graph.arrow", "weights.arrow", "anchors.parquet", "layout.parquet", "map.parquet"]
    return all(Path(folder, name).read_bytes() == Path("out/pipeline", name).read_bytes() for name in names)


def make(*arguments):
    output = run("make", "-f", ROOT / "pipelines/Makefile", "INPUT=a.npy", *arguments).stdout
    return re.findall(r"^qvis (\w+)", output, re.MULTILINE)


def snakemake(*config, cores=2):
    command = ["snakemake", "-s", ROOT / "pipelines/Snakefile", "--cores", cores, "--config", "path=a.npy", *config]
    log = run(*command).stderr
    return sorted(rule for rule in re.findall(r"^(?:local)?rule (\w+):", log, re.MULTILINE) if rule != "all"), log


def test_make_reruns_only_what_changed():
    assert make() == ["quantize", "graph", "weights", "project", "layout", "export"]
    assert same_as_a_run("out/make")
    assert make() == make("--question") == []
    assert make("LAYOUT=--iterations '50'") == ["layout", "export"]
    assert make("LAYOUT=--iterations '50'") == []
    assert same_as_a_run("out/make", "layout.iterations=50")
    assert make("GRAPH=--k 9", "--jobs=2") == ["graph", "weights", "layout", "export"]


def test_snakemake_scatters_shards_and_reruns_only_what_changed():
    config = ["shards=3", "graph={index: ivf}"]
    rules, log = snakemake(*config, "threads=1")
    assert rules == ["export", "graph", "layout", "project", "quantize", "shard", "shard", "shard", "weights"]
    assert set(re.findall(r"device: (\d+) thread", log)) == {"1"}
    assert same_as_a_run("out/snakemake", "graph.index=ivf")
    assert snakemake(*config)[0] == []
    config.append("layout={iterations: 50}")
    assert snakemake(*config)[0] == ["export", "layout"]
    assert same_as_a_run("out/snakemake", "graph.index=ivf", "layout.iterations=50")

    np.save("my labels.npy", np.arange(600) % 3)
    config.append("input={labels: my labels.npy}")
    assert snakemake(*config)[0] == ["export"]
    config[:2] = ["shards=1", "graph={k: 9}"]
    assert snakemake(*config)[0] == ["export", "graph", "layout", "shard", "weights"]
    assert same_as_a_run("out/snakemake", "graph.k=9", "layout.iterations=50", "input.labels=my labels.npy")
