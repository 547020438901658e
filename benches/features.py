"""Makes the sets of image features, which takes PyTorch, timm and a GPU.

The images are Fashion-MNIST's. The model is ResNet-50, as trained by Wightman, Touvron and Jégou (Apache-2.0).
"""

from importlib import import_module
from pathlib import Path

import models
import numpy as np
from sources import SIDE, Array, images

MODEL, WEIGHTS = "resnet50.a1_in1k", "resnet50.npz"
# At this size the last layer sees an image as 3 by 3 regions.
BATCH, PIXELS = 2000, 96


def features(raw: Path, name: str) -> tuple[Array, Array]:
    """The rows of `garments` or `regions`, and their images' classes."""
    pixels, labels = images(raw, "fashion")
    if not (raw / WEIGHTS).exists():
        models.save_weights(f"timm/{MODEL}", raw / WEIGHTS)
    torch, model = (
        import_module("torch"),
        models.with_weights(import_module("timm").create_model(MODEL), raw / WEIGHTS),
    )
    parts = []
    for batch in torch.from_numpy(pixels).view(-1, 1, SIDE, SIDE).split(BATCH):
        enlarged = torch.nn.functional.interpolate(batch.cuda(), PIXELS, mode="bilinear")
        # ImageNet's pixels have about this mean and deviation.
        regions = model.forward_features(((enlarged - 115) / 58).expand(-1, 3, -1, -1).half()).float().flatten(2)
        parts.append((regions.mean(2) if name == "garments" else regions.mT.flatten(0, 1)).cpu().numpy())
    vectors = np.concatenate(parts)
    return vectors, labels.repeat(len(vectors) // len(labels))
