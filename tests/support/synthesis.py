"""Generators on a server, and the images that they draw."""

import io

import numpy as np
import torch
from PIL import Image

# Widths that fill no vector or panel, beside some that do.
TINY = {"side": 32, "units": 24, "depth": 3, "channels": (70, 64, 33, 8)}


def save_generator(path, generator, **beside):
    """As rosinality's conversion of NVIDIA's networks saves one."""
    torch.save({"g_ema": generator.state_dict(), **beside}, path)
    return path


def add_generator(server, path):
    """Gives an Input."""
    model = {"digest": server.import_path("model", path).digest}
    return {
        "digest": server.run("AddModel", model=model, architecture="stylegan2").outputs[0].digest
    }


def put_latents(server, latents, ids=()):
    axes = ["stimulus", "row", "unit"] if latents.ndim == 3 else ["stimulus", "unit"]
    return server.put_array(np.asarray(latents), axes, {"stimulus": ids})


def random_w_plus(generator, count, seed=0):
    z = np.random.default_rng(seed).normal(size=(count * generator.rows, generator.units))
    return generator.to_w(torch.tensor(z, dtype=torch.float32)).unflatten(0, (count, -1))


def drawn_values(server, generator, latents, **options):
    """The unrounded images, [face, 3, y, x]."""
    result = server.run(
        "SynthesiseFaces", generator=generator, latents=latents, values=True, **options
    )
    return server.read_array(result.outputs[1]).transpose(0, 3, 1, 2)


def download_files(server, output):
    """A stimulus set's files, as bytes in its order."""
    files = {}
    for piece in server.call("Export", data={"digest": output.digest}):
        files.setdefault(piece.suffix, []).append(piece.content)
    return [b"".join(pieces) for pieces in files.values()]


def pixels_of(files):
    """[face, y, x, 3], from paths or bytes."""
    opened = (Image.open(io.BytesIO(each) if isinstance(each, bytes) else each) for each in files)
    return np.stack([np.asarray(image) for image in opened]).astype(int)
