"""The peers, at their defaults and on every core. Only the fit is timed, after a small one has compiled their code."""

import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sources import Array

# Each peer's package, the rows that warm it up, and its fit.
PEERS: dict[str, tuple[str, int, Callable[[Any, Array], Any]]] = {
    "opentsne": ("openTSNE", 300, lambda package, data: package.TSNE(n_jobs=-1).fit(data)),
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
