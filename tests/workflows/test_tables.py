"""What pandas and polars get back of the columns that they wrote."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import run


@pytest.mark.parametrize("source", ["parquet", "feather"])
@pytest.mark.parametrize("result", ["parquet", "feather"])
def test_categories_keep_their_order_and_times_their_type(source, result):
    phases = pd.Categorical(["late", "early", None] * 200, ["naive", "early", "late"], ordered=True)
    times = pd.date_range("2024-05-06", periods=600, freq="h", unit="s", tz="Europe/Berlin")
    table = pd.DataFrame({"v": list(np.load("a.npy")), "phase": phases, "when": times, "age": times - times[0]})
    options = {"row_group_size": 250} if source == "parquet" else {"chunksize": 250}
    getattr(table, f"to_{source}")(f"t.{source}", **options)
    run("qvis", "embed", f"t.{source}", "--iterations=5", "-o", f"m.{result}")
    found = getattr(pd, f"read_{result}")(f"m.{result}")
    pd.testing.assert_series_equal(found["phase"], table["phase"], check_categorical=True)
    assert (found["when"] == table["when"]).all() and (found["age"] == table["age"]).all()
    assert str(found["when"].dt.tz) == "Europe/Berlin"
    read = pl.read_parquet if result == "parquet" else pl.read_ipc
    assert read(f"m.{result}")["phase"].to_list()[:3] == ["late", "early", None]


def test_a_result_that_was_sorted_in_pandas_meets_the_input_by_its_index():
    cells = pd.Index([f"cell {row}" for row in range(600)], name="cell")
    pd.DataFrame(np.load("a.npy"), cells).add_prefix("PC").to_parquet("t.parquet")
    run("qvis", "embed", "t.parquet", "--iterations=50", "-o", "m.parquet")
    pd.read_parquet("m.parquet").sort_values("x").to_parquet("sorted.parquet")
    scores = [run("qvis", "evaluate", name, "--input", "t.parquet").stdout for name in ("m.parquet", "sorted.parquet")]
    assert scores[0] == scores[1]


def test_neighbours_may_be_lists_of_ids():
    vectors, ids = np.load("a.npy"), np.array([f"doc {row}" for row in range(600)])
    nearest = np.argsort(((vectors[:, None] - vectors) ** 2).sum(2))[:, 1:9]
    pd.DataFrame({"id": ids, "v": list(vectors)}).to_parquet("t.parquet")
    pd.DataFrame({"id": ids, "neighbors": list(ids[nearest])})[::-1].to_parquet("n.parquet", index=False)
    run("qvis", "quantize", "t.parquet", "-o", "c.arrow")
    run("qvis", "graph", "t.parquet", "--centers=c.arrow", "--neighbors=n.parquet", "-o", "g.arrow")
    assert (np.stack(pd.read_feather("g.arrow")["neighbors"]) == nearest).all()


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
def test_a_polars_enum_stays_one(kind):
    sizes = pl.Series(["große", "klein", None] * 200, dtype=pl.Enum(["klein", "mit;tel", "große"]))
    getattr(pl.DataFrame({"v": np.load("a.npy"), "size": sizes}), f"write_{kind}")("t")
    result = {"parquet": "m.parquet", "ipc": "m.arrow"}[kind]
    run("qvis", "embed", "t", "--iterations=5", "-o", result)
    assert getattr(pl, f"read_{kind}")(result)["size"].equals(sizes, check_dtypes=True)
