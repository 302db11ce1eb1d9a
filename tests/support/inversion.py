"""Encoders on a server, and a short way to invert images."""

import numpy as np
import torch

from tests.support import e4e
from tests.support.embedding import bare_model, upload_images
from tests.support.server import columns

# Widths that fill no vector or panel, beside one that does. The last is set to that of W.
NARROW, SHALLOW = (5, 64, 17), (1, 2, 2, 1)


def tiny_encoder(generator):
    return e4e.random_encoder(
        rows=generator.rows, widths=(*NARROW, generator.units), depths=SHALLOW
    )


def save_encoder(path, encoder, generator, **opts):
    """With its decoder. Returns the mean latent that it stores."""
    mean = torch.randn(generator.rows, generator.units, generator=torch.Generator()) / 4
    torch.save(e4e.checkpoint_of(encoder, generator, mean, **opts), path)
    return mean


def as_encoder(server, path):
    return bare_model(server, path, "e4e")


def project(server, paths, **fields):
    return server.run("ProjectFaces", stimuli=upload_images(server, paths), **fields)


def errors_of(result):
    return {name: np.array(values) for name, values in columns(result.outputs[1]).items()}
