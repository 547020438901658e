"""The tutorial and the recipes of the docs, run as written and checked against the input itself."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT, run
from scipy.spatial.distance import cdist


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_tutorial():
    Path("pipeline.toml").unlink()
    shutil.copy(ROOT / "data-samples/digits.parquet", ".")
    page = (ROOT / "docs/tutorial.md").read_text()
    printed, found = "", {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            printed = run("sh", "-ec", block).stdout
        elif language == "text":
            assert block == printed
        elif language == "toml":
            with open("pipeline.toml", "a") as pipeline:
                pipeline.write(block)
        else:
            exec(block, found)  # noqa: S102

    scores, apart = (json.loads(Path("out/pipeline", folder, "scores.json").read_text()) for folder in ("", "apart"))
    quoted = {name: float(value) for name, value in re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", page, re.MULTILINE)}
    assert len(quoted) == 4 and quoted == pytest.approx({name: scores[name] for name in quoted}, abs=0.05)
    assert apart["sep"] > scores["sep"] and apart["nn10"] < scores["nn10"]
    assert Path("digits.png").exists() and Path("both.png").exists()
    assert list(found["points"].columns) == ["x", "y", "center", "digit"]
    assert 0 < len(found["odd"]) < 0.1 * len(found["points"])


def test_the_recipes():
    shutil.copytree(ROOT / "data-samples", "data-samples")
    Path("pipelines").mkdir()
    run("qvis", "run", shutil.copy(ROOT / "pipelines/digits.toml", "pipelines"))
    found = {}
    for block in blocks("recipes.md", "python"):
        exec(block, found)  # noqa: S102

    digits = pd.read_parquet("data-samples/digits.parquet")
    pixels = np.stack(digits["pixels"]).astype(float)
    distances = cdist(pixels[[42]], pixels)[0]
    for near in (found["near"], found["near_polars"].to_pandas()):
        np.testing.assert_allclose(near["distance"], distances[near["row"]], rtol=1e-3)
        np.testing.assert_allclose(near["distance"], np.sort(distances)[1:33], rtol=1e-3)
        assert list(near["digit"]) == list(digits["digit"][near["row"]])

    affinities = found["affinities"]
    assert affinities.shape == (5620, 5620) and abs(affinities - affinities.T).max() < 1e-7
    assert affinities.sum() == pytest.approx(5620, rel=1e-4)
    assert (affinities[[42]].toarray()[0, found["near"]["row"]] > 0).all()

    for joined in (found["joined"], found["joined_polars"].to_pandas()):
        assert list(joined["ink"]) == list(pixels.sum(1))
        assert list(joined["x"]) == list(pd.read_parquet("out/digits/map.parquet")["x"])
    nearest = cdist(pixels, found["center_vectors"]).argmin(1)
    assert (nearest == found["joined"]["center"]).mean() > 0.995
    assert found["meta"]["recipe"]["stage"] == "quantize"


@pytest.mark.parametrize("name", ["centers.arrow", "graph.arrow", "weights.arrow", "anchors.parquet", "layout.parquet"])
def test_pandas_and_polars_open_every_artifact(name):
    run("qvis", "run")
    path = f"out/pipeline/{name}"
    described = json.loads(run("qvis", "inspect", path, "--json").stdout)
    for read in (pd.read_feather, pl.read_ipc) if name.endswith("arrow") else (pd.read_parquet, pl.read_parquet):
        table = read(path)
        assert (len(table), list(table.columns)) == (described["rows"], list(described["columns"]))


def test_the_schema_agrees_with_qvis():
    schema = json.loads(run("qvis", "schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    examples = [path.read_text() for path in (ROOT / "pipelines").glob("*.toml")]
    for text in [*examples, blocks("pipeline.md", "toml")[0]]:
        validator.validate(tomllib.loads(text))

    good = ["metric = 'cosine'", "carry = []", "[layout]\nstep = 1", "[variants.a.graph]\nk = 9"]
    bad = ["metric = 'l1'", "[graph]\nk = 0", "[graph]\nkk = 1", "[graph]\nk = 1.5", "[variants.a.variants.b]"]
    for lines in good + bad:
        text = f"[input]\npath = 'a.npy'\n{lines}\n"
        Path("pipeline.toml").write_text(text)
        assert validator.is_valid(tomllib.loads(text)) == (lines in good), lines
        run("qvis", "status", status=0 if lines in good else 2)


def test_bash_completes_a_setting():
    script = """source <(qvis completions bash); COMP_WORDS=(qvis graph --near); COMP_CWORD=2
        _qvis qvis --near graph; echo "${COMPREPLY[@]}" """
    assert run("bash", "-c", script).stdout.split() == ["--nearest-centers"]
