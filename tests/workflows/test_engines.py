"""The Makefile and the Snakefile, under the real programs."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run


def same_as_a_run(folder, *settings):
    run("qvis", "run", *(f"--set={setting}" for setting in settings))
    names = ["centers.arrow", "graph.arrow", "weights.arrow", "anchors.parquet", "layout.parquet", "map.parquet"]
    return all(Path(folder, name).read_bytes() == Path("out/pipeline", name).read_bytes() for name in names)


def make(*arguments):
    output = run("make", "-f", ROOT / "pipelines/Makefile", "INPUT=a.npy", *arguments).stdout
    return re.findall(r"^qvis (\w+)", output, re.MULTILINE)


def snakemake(*config, options=()):
    command = ["snakemake", "-s", ROOT / "pipelines/Snakefile", "--cores=2", *options, "--config", "path=a.npy", *config]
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
    config[:2] = ["shards=1", "graph={index: ivf, k: 9}"]
    assert snakemake(*config)[0] == ["export", "graph", "layout", "shard", "weights"]
    settings = ["graph.index=ivf", "graph.k=9", "layout.iterations=50", "input.labels=my labels.npy"]
    assert same_as_a_run("out/snakemake", *settings)


def test_defaults_that_follow_a_later_stage_give_the_bytes_of_a_run():
    settings = ["graph.index=ivf_pq", "weights.perplexity=30", "layout.dimensions=3", "layout.iterations=20"]
    make("GRAPH=--index ivf_pq", "WEIGHTS=--perplexity 30", "LAYOUT=--set layout.dimensions=3 --iterations 20")
    snakemake("graph={index: ivf_pq}", "weights={perplexity: 30}", "layout={dimensions: 3, iterations: 20}")
    assert same_as_a_run("out/make", *settings) and same_as_a_run("out/snakemake", *settings)
    make("WEIGHTS=--more-perplexities=60")
    assert same_as_a_run("out/make", "weights.more_perplexities=60")


ENGINES = {
    "make": lambda path: make(f"INPUT={path}", "OUT=out/my maps", "EXPORT=--labels y.npy", "LAYOUT=--start s.npy"),
    "snakemake": lambda path: snakemake(
        f"path={path}", "out=out/my maps", "input={labels: y.npy}", "layout={start: s.npy}"
    )[0],
}


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
@pytest.mark.parametrize("path", ["it's {a}:#1 (50%)", "it's {a}:#1 (50%)/part-*.npy"], ids=["folder", "glob"])
def test_a_changed_shard_labels_or_start_reruns_what_reads_it(engine, path):
    (folder := Path(path.removesuffix("/part-*.npy"))).mkdir()
    vectors = np.load("a.npy")
    np.save(folder / "part-1.npy", vectors[:300])
    np.save(folder / "part-2.npy", vectors[300:])
    np.save("y.npy", np.zeros(600, int))
    np.save("s.npy", vectors[:, :2])
    assert "quantize" in engine(path)
    assert engine(path) == []
    np.save("y.npy", np.ones(600, int))
    assert engine(path) == ["export"]
    assert (pd.read_parquet("out/my maps/map.parquet")["label"] == 1).all()
    np.save("s.npy", vectors[:, 2:4])
    assert sorted(engine(path)) == ["export", "layout"]
    # The new shard is older than the results, as one that was copied with its times is.
    np.save(folder / "part-2.npy", 2 * vectors[300:])
    os.utime(folder / "part-2.npy", (0, 0))
    assert "quantize" in engine(path)


def test_jobs_ask_for_a_gpu_and_for_the_memory_that_they_need():
    np.save("a.npy", np.zeros((3_000_000, 2), "u1"))
    command = ["snakemake", "-s", ROOT / "pipelines/Snakefile", "-n", "--config", "path=a.npy", "device=cuda:0"]
    plan = run(*command).stdout
    for rule, least in (("shard", 900), ("weights", 3000), ("layout", 2500)):
        resources = re.search(rf"^rule {rule}:.*?resources: ([^\n]*)", plan, re.MULTILINE | re.DOTALL)[1]
        assert "gpu=1" in resources
        assert int(re.search(r"mem_mb=(\d+)", resources)[1]) > 2000 + least
