"""The peers, at their defaults and on every core. Only the fit is timed, after a small one has compiled their code."""

import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sources import Array


def h2pack_on_rinnd(package: Any, data: Array) -> Any:
    """tsne-h2pack at its perplexity of 30, on neighbours from rinnd, which is faster than its own search."""
    k = 90
    ids, distances = import_module("rinnd").RINND(data, n_neighbors=k + 1, graph_only=True).neighbor_graph
    entries = (distances[:, 1:].ravel(), ids[:, 1:].ravel(), np.arange(0, len(data) * k + 1, k))
    return package.TSNE(metric="precomputed", n_jobs=-1).fit_transform(csr_array(entries, (len(data), len(data))))


# Each peer's package, the rows that warm it up, and its fit. umap-new searches with rinnd if that is installed.
PEERS: dict[str, tuple[str, int, Callable[[Any, Array], Any]]] = {
    "opentsne": ("openTSNE", 300, lambda package, data: package.TSNE(n_jobs=-1).fit(data)),
    "h2pack": ("tsne_h2pack", 2_000, h2pack_on_rinnd),
    "umap": ("umap", 11_000, lambda package, data: package.UMAP(compatibility_layout=True).fit_transform(data)),
    "umap-new": ("umap", 11_000, lambda package, data: package.UMAP(compatibility_layout=False).fit_transform(data)),
    "cuml-tsne": ("cuml", 11_000, lambda package, data: package.TSNE().fit_transform(data)),
    "cuml-umap": ("cuml", 11_000, lambda package, data: package.UMAP().fit_transform(data)),
}


def installed() -> list[str]:
    return [name for name, (package, _, _) in PEERS.items() if find_spec(package)]


def run(name: str, data: Array) -> tuple[float, Array]:
    """The seconds that the fit took, and its map."""
    package, warm_up, fit = PEERS[name]
    module = import_module(package)
    fit(module, data[:warm_up])
    start = time.perf_counter()
    points = np.asarray(fit(module, data))
    return time.perf_counter() - start, points
