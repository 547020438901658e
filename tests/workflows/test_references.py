"""Scores, preparation and given neighbours against scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import run
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import StandardScaler


@pytest.fixture
def digits():
    data, labels = load_digits(return_X_y=True)
    # The noise parts ties, which each program breaks in its own way.
    data = data[:800] + np.random.default_rng(0).normal(scale=0.1, size=(800, 64))
    np.save("digits.npy", data)
    np.save("labels.npy", labels[:800])
    return data, labels[:800]


def nearest(points, k):
    return NearestNeighbors(n_neighbors=k).fit(points).kneighbors()


def kept(found, truth):
    return np.mean([np.isin(a, b).mean() for a, b in zip(found, truth, strict=True)])


def graph_of(*flags, quantize=()):
    run("qvis", "quantize", "digits.npy", *quantize, "-o", "centers.arrow")
    run("qvis", "graph", "digits.npy", "--centers", "centers.arrow", *flags, "-o", "graph.arrow")
    graph = pd.read_feather("graph.arrow")
    return np.stack(graph["distances"]), np.stack(graph["neighbors"])


def test_scores_of_scikit_learns_map(digits):
    data, labels = digits
    tsne = TSNE(random_state=0, max_iter=400, angle=0.2)
    points = tsne.fit_transform(data)
    np.save("map.npy", points)
    scores = json.loads(
        run("qvis", "evaluate", "map.npy", "--input", "digits.npy", "--labels", "labels.npy", "--json").stdout
    )
    expected = {"sep": silhouette_score(points, labels), "global": spearmanr(pdist(data), pdist(points))[0]}
    for k in (1, 10, 100):
        expected[f"nn{k}"] = kept(nearest(points, k)[1], nearest(data, k)[1])
        expected[f"trust{k}"] = trustworthiness(data, points, n_neighbors=k)
        expected[f"acc{k}"] = KNeighborsClassifier(k).fit(points, labels).score(None, labels)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=2e-3)
    assert scores["kl"] == pytest.approx(tsne.kl_divergence_, abs=0.04)


def test_preparation(digits):
    prepared = PCA(10, svd_solver="full").fit_transform(StandardScaler().fit_transform(np.arcsinh(digits[0] / 5)))
    distances, ids = graph_of(quantize=["--arcsinh", 5, "--standardize", "--pca", 10])
    true_distances, true_ids = nearest(prepared, 32)
    assert kept(ids, true_ids) > 0.95
    assert np.median(distances / true_distances) == pytest.approx(1, abs=0.02)


def test_neighbors_as_other_libraries_save_them(digits):
    distances, ids = NearestNeighbors(n_neighbors=11).fit(digits[0]).kneighbors(digits[0])
    pd.DataFrame({"neighbors": list(ids), "distances": list(distances)}).to_parquet("knn.parquet")
    gapped = np.where((np.arange(800) % 100 == 0)[:, None] & (np.arange(11) > 8), -1, ids)
    np.save("ids.npy", gapped)
    np.save("squares.npy", np.where(gapped < 0, np.finfo("f4").max, distances**2).astype("f4"))
    for flags in (["--neighbors", "knn.parquet"], ["--neighbors", "ids.npy", "--distances", "squares.npy"]):
        found_distances, found = graph_of(*flags)
        np.testing.assert_array_equal(found, ids[:, 1:])
        np.testing.assert_allclose(found_distances, distances[:, 1:], rtol=1e-3)
