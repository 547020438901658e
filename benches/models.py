"""Keeps pretrained models from Hugging Face with their large matrices in 8 bits, so that the raw files are small."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def download(model: str, name: str) -> str:
    return str(import_module("huggingface_hub").hf_hub_download(model, name))


def save_weights(model: str, path: Path) -> None:
    arrays = import_module("safetensors.numpy").load_file(download(model, "model.safetensors"))
    for name in [name for name, values in arrays.items() if values.ndim >= 2 and values.size > 100_000]:
        largest = np.abs(arrays[name]).max(axis=tuple(range(1, arrays[name].ndim)), keepdims=True)
        steps = arrays[f"{name}@s"] = largest / 127 + 1e-12
        arrays[name] = np.rint(arrays[name] / steps).astype("i1")
    np.savez_compressed(path, **arrays)


def with_weights(model: Any, path: Path) -> Any:
    """The PyTorch model with the saved weights, on the GPU and in half precision."""
    torch, arrays = import_module("torch"), np.load(path)
    for name, values in model.state_dict().items():
        values.copy_(torch.as_tensor(arrays[name] * arrays.get(f"{name}@s", 1)))
    return model.to("cuda", torch.float16).eval().requires_grad_(False)
