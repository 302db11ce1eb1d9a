"""Images to embed, and a short way to embed them."""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.refusals import refused


def draw_photo(rng, width, height):
    """Random detail at every scale, falling off as a photograph's does, with some hard edges."""
    photo = Image.fromarray(rng.integers(0, 256, (3, 4, 3), np.uint8))
    for side in (12, 48, 192):
        detail = Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8))
        photo = Image.blend(photo.resize(detail.size), detail, 2.5 / side**0.65)
    photo = photo.resize((width, height))
    for _ in range(6):
        left, top = int(rng.integers(width)), int(rng.integers(height))
        box = (left, top, left + width // 7, top + height // 9)
        photo.paste(tuple(rng.integers(0, 256, 3).tolist()), box)
    grain = rng.integers(-3, 4, (height, width, 1), np.int16)
    return Image.fromarray((np.asarray(photo) + grain).clip(0, 255).astype(np.uint8))


def save_photos(folder, sizes, rng, extension="png", **options):
    """Returns their paths, whose sorted order is also their natural order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"photo{index:04}.{extension}" for index in range(len(sizes))]
    for path, size in zip(paths, sizes, strict=True):
        draw_photo(rng, *size).save(path, **options)
    return paths


def upload_images(server, paths):
    """An Input of stimuli whose ids are the files' names without the extension."""
    images = [file for path in paths for file in server.upload_path(path)]
    return {"value": {"stimulus_set": {"ids": [path.stem for path in paths], "images": images}}}


def model_input(server, model):
    """An Input for a model's name or folder, unless it is one."""
    if isinstance(model, dict):
        return model
    if not isinstance(model, Path):
        return {"name": model}
    return {"value": {"model": {"source": model.name, "files": server.upload_path(model)}}}


def bare_model(server, path, architecture):
    """An Input for weights that have no configuration."""
    model = {"source": path.name, "files": server.upload_path(path), "architecture": architecture}
    return {"value": {"model": model}}


def run_embed(server, paths, model, **fields):
    stimuli = upload_images(server, paths)
    return server.run("Embed", stimuli=stimuli, model=model_input(server, model), **fields)


def embed(server, paths, model, **fields):
    """The features of each output, by its name."""
    outputs = run_embed(server, paths, model, **fields).outputs
    return {output.name: server.read_array(output) for output in outputs}


def refusal(server, paths, model="pixels", **fields):
    """The message with which the job fails, as the caller's fault."""
    return refused(run_embed, server, paths, model, **fields)


def relative_error(ours, reference):
    """The worst image's distance from its reference, over the reference's length.

    An error of e leaves a cosine of about 1 - e²/2 at worst: 0.99999 is 0.0045.
    """
    reference = np.asarray(reference, np.float64).reshape(len(ours), -1)
    assert ours.shape == reference.shape
    return (np.linalg.norm(ours - reference, axis=1) / np.linalg.norm(reference, axis=1)).max()
