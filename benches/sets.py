"""Makes the benchmark sets, as NAME.npy and, where there are classes, NAME.labels.npy.

mnist, fashion, glove    as published
sentences, cytometry     25,000 sentence embeddings, and one flow cytometry sample
lines, tokens, tokens1m  embeddings of 776,123 lines of dictionaries, of their 9.7 million word pieces, and of the first
                         million of those; making them takes PyTorch, transformers and a GPU
garments, regions        ResNet-50's 2,048 features of each Fashion-MNIST image, and of its nine regions; making them
                         takes PyTorch, timm and a GPU
mnist-1mx128 and such    randomly deformed copies of either kind of image, in the manner of MNIST8M: projected on
                         their leading principal components under 784 dimensions, and turned at random above
skewed-1mx32 and such    200 Gaussian clusters whose sizes fall as 1 / rank^2, and whose widths span a factor of 100
"""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import features
import numpy as np
import sources
import texts
from sources import SIDE, Array

# CuPy makes 20 million rows in seconds, where NumPy takes a minute a million.
try:
    xp: Any = import_module("cupy")
    xp.zeros(1)
    to_host, BATCH = xp.asnumpy, 100_000
except (ImportError, RuntimeError):
    xp, to_host, BATCH = np, np.asarray, 2_000

Maker = tuple[Array, Callable[[slice], Array]]


def make(folder: Path, name: str) -> Path:
    """The set's file, which is made if it is not there."""
    path, partial = folder / f"{name}.npy", folder / f"{name}.partial.npy"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    if name in ("glove", "cytometry"):
        np.save(partial, sources.glove() if name == "glove" else sources.cytometry())
        return partial.rename(path)
    if name in ("lines", "tokens", "tokens1m"):
        vectors, pieces = texts.embeddings(folder / "raw", name)
        np.save(partial, vectors)
        if pieces is None:
            return partial.rename(path)
        labels = pieces
    elif name in ("garments", "regions"):
        vectors, labels = features.features(folder / "raw", name)
        np.save(partial, vectors)
    elif name in ("mnist", "fashion", "sentences"):
        vectors, labels = sources.sentences() if name == "sentences" else sources.images(folder / "raw", name)
        np.save(partial, vectors)
    elif spec := re.fullmatch(r"(mnist|fashion|skewed)-(\d+)([km])x(\d+)", name):
        rows, dimension = int(spec[2]) * {"k": 10**3, "m": 10**6}[spec[3]], int(spec[4])
        if spec[1] == "skewed":
            labels, batch = skewed(rows, dimension)
        else:
            labels, batch = deformed(*sources.images(folder / "raw", spec[1]), rows, dimension)
        with partial.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, dimension)}
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, rows, BATCH):
                batch(slice(start, start + BATCH)).tofile(file)
    else:
        raise SystemExit(f"there is no set named {name}:\n{__doc__}")
    np.save(path.with_suffix(".labels.npy"), labels)
    return partial.rename(path)


def skewed(rows: int, dimension: int) -> Maker:
    rng = np.random.default_rng(0)
    shares = np.arange(1.0, 201) ** -2
    labels = rng.choice(200, rows, p=shares / shares.sum()).astype("i4")
    centers, widths = 3 * rng.standard_normal((200, dimension)), 10 ** rng.uniform(-2, 0, (200, 1))

    def batch(run: slice) -> Array:
        noise = rng.standard_normal((len(labels[run]), dimension), "f4")
        return np.asarray(centers[labels[run]] + widths[labels[run]] * noise, "f4")

    return labels, batch


def deformed(images: Array, labels: Array, rows: int, dimension: int) -> Maker:
    rng = np.random.default_rng(0)
    picks = rng.integers(len(images), size=rows, dtype="i4")
    padded = xp.asarray(np.pad(images.reshape(-1, SIDE, SIDE), ((0, 0), (1, 2), (1, 2))).ravel())
    if dimension <= SIDE * SIDE:
        axes = np.linalg.eigh(np.cov(images, rowvar=False))[1][:, ::-1][:, :dimension]
    else:
        axes = np.linalg.qr(rng.standard_normal((dimension, SIDE * SIDE)))[0].T
    axes, mean = xp.asarray(axes, "f4"), xp.asarray(images.mean(0))

    # Eleven smooth displacement fields: a shift, two ramps and eight waves.
    u, v = (grid.ravel() for grid in np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2))
    waves = [0.3 * wave(np.pi * phase) for phase in (u, v, u + v, u - v) for wave in (np.sin, np.cos)]
    fields = xp.asarray(np.stack([np.full_like(u, 0.7), 1.2 * u, 1.2 * v, *waves]), "f4")
    pixel, wide = xp.arange(SIDE * SIDE), SIDE + 3

    def batch(run: slice) -> Array:
        shift = xp.asarray(rng.standard_normal((2, len(picks[run]), len(fields)), "f4")) @ fields
        x = xp.clip(shift[0] + (pixel % SIDE + 1).astype("f4"), 0, SIDE + 1)
        y = xp.clip(shift[1] + (pixel // SIDE + 1).astype("f4"), 0, SIDE + 1)
        at = xp.asarray(picks[run])[:, None] * wide * wide + y.astype("i4") * wide + x.astype("i4")
        upper, lower = (padded[row] * (1 - x % 1) + padded[row + 1] * (x % 1) for row in (at, at + wide))
        warped = upper * (1 - y % 1) + lower * (y % 1)
        return np.asarray(to_host(warped if dimension == SIDE * SIDE else (warped - mean) @ axes))

    return labels[picks], batch
