"""Scores a map against its input, with no code of qvis's. docs/scores.md defines the scores."""

from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sets import to_host, xp
from sklearn.metrics import silhouette_score
from sources import Array

SAMPLE, DEPTH, BLOCK = 3000, 100, 20_000


class Scorer:
    """Holds a sample of the input's rows with their exact neighbours."""

    def __init__(self, path: Path) -> None:
        data, labels = np.load(path, mmap_mode="r"), path.with_suffix(".labels.npy")
        self.labels = np.load(labels) if labels.exists() else None
        self.rows = np.sort(np.random.default_rng(1).permutation(len(data))[:SAMPLE])
        self.distances = pdist(data[self.rows])
        self.truth = self.others(nearest(data, data[self.rows], DEPTH + 1))

    def others(self, ids: Array) -> Array:
        return np.stack([found[found != row][:DEPTH] for row, found in zip(self.rows, ids, strict=True)])

    def shared(self, found: Array, k: int) -> float:
        """The share of the k true neighbours that are among the first k of `found`."""
        return float(np.mean([np.isin(a[:k], b[:k]).mean() for a, b in zip(found, self.truth, strict=True)]))

    def __call__(self, points: Array) -> dict[str, float]:
        sample = points[self.rows]
        near = self.others(cKDTree(points, balanced_tree=False, compact_nodes=False).query(sample, DEPTH + 1)[1])
        scores = {"nn10": self.shared(near, 10), "nn100": self.shared(near, 100)}
        if self.labels is not None:
            votes = [np.bincount(self.labels[row[:10]]).argmax() for row in near]
            scores["acc10"] = np.mean(votes == self.labels[self.rows])
            scores["sep"] = silhouette_score(sample, self.labels[self.rows])
        scores["global"] = spearmanr(self.distances[::7], pdist(sample)[::7])[0]
        radii = np.linalg.norm(points - np.median(sample, 0), axis=1)
        scores["stray"] = radii.max() / np.quantile(radii, 0.99)
        return {name: round(float(value), 3) for name, value in scores.items()}


def nearest(data: Array, queries: Array, k: int) -> Array:
    """Brute force in float64, merging each block only into the queries that it improves."""
    on_device = xp.asarray(queries, "f8")
    best, ids = xp.full((len(queries), k), xp.inf), xp.zeros((len(queries), k), "i8")
    for start in range(0, len(data), BLOCK):
        block = xp.asarray(data[start : start + BLOCK]).astype("f8")
        squares = (block * block).sum(1) - 2 * on_device @ block.T
        improved = xp.flatnonzero(squares.min(1) < best[:, -1])
        merged = xp.concatenate([best[improved], squares[improved]], 1)
        kept = xp.argpartition(merged, k, 1)[:, :k] if xp is np else xp.argsort(merged, 1)[:, :k]
        kept = xp.take_along_axis(kept, xp.argsort(xp.take_along_axis(merged, kept, 1), 1), 1)
        earlier = xp.take_along_axis(ids[improved], xp.minimum(kept, k - 1), 1)
        ids[improved] = xp.where(kept < k, earlier, kept - k + start)
        best[improved] = xp.take_along_axis(merged, kept, 1)
    return np.asarray(to_host(ids))
