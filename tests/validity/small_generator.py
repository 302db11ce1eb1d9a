"""Fits a small StyleGAN2 to a few dozen aligned photos, in minutes and without a discriminator.

Z stands for the photos' whitened principal components. The generator learns to draw each photo
from its own components, and for any other Z the blend of photos that those components give.
"""

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from tests.support.stylegan import Generator

SIZES = {"side": 64, "units": 64, "depth": 2, "channels": (64, 64, 64, 32, 16)}
BATCH, PHOTOS_IN_BATCH = 16, 4


def read_with_mirror_images(paths):
    pixels = np.stack([np.asarray(Image.open(path).convert("RGB")) for path in paths])
    photos = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    return torch.cat([photos, photos.flip(3)])


def error_of(images, targets):
    """Of the pixels, and of the edges, which the pixels' error alone would leave blurred."""
    difference = images - targets
    parts = (difference, 2 * difference.diff(dim=2), 2 * difference.diff(dim=3))
    return sum(part.square().mean() for part in parts)


def fit_generator(paths, steps):
    """Gives a checkpoint in rosinality's layout."""
    torch.manual_seed(0)
    units = SIZES["units"]
    photos = read_with_mirror_images(paths)
    mean = photos.mean(0)
    left, spread, right = torch.linalg.svd((photos - mean).flatten(1), full_matrices=False)
    own_z = left[:, :units]
    components = right[:units] * spread[:units, None] / len(photos) ** 0.5
    generator = Generator(**SIZES)
    optimiser = torch.optim.Adam(generator.parameters(), betas=(0.9, 0.99), fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 0.04, total_steps=steps, pct_start=0.1, cycle_momentum=False
    )
    for step in range(steps):
        z = functional.normalize(torch.randn(BATCH, units)) * units**0.5
        targets = (mean + (z @ components).view(-1, *mean.shape)).clamp(-1, 1)
        chosen = torch.randint(len(photos), (PHOTOS_IN_BATCH,))
        z[:PHOTOS_IN_BATCH], targets[:PHOTOS_IN_BATCH] = own_z[chosen], photos[chosen]
        error = error_of(generator(generator.to_w(z)), targets)
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
        rate.step()
        if step % 200 == 0 or step == steps - 1:
            print(f"Fitting the generator: step {step}, error {error.item():.4f}", flush=True)
    return {"g_ema": generator.state_dict()}
