"""Simulated pairs of features and latents, short ways to fit and apply mappers, and the same
flows in plain PyTorch."""

import json
import re

import numpy as np
import torch

from tests.support.messages import output
from tests.support.server import columns

NETWORK = {"model": "facebook/dinov2-small", "fingerprint": "a" * 64, "layer": "cls"}
GENERATOR = {"model": "painter", "fingerprint": "b" * 64, "layer": "w+"}
# Small and quick.
BRIEF = {"steps": 40, "check_every": 10, "hidden_units": 16, "components": 8}


def simulate(rng, faces, width=24, shape=(2, 10), causes=4, bend=1.0, noise=0.05):
    """Features and latents that are both curved functions of a few hidden causes."""
    hidden = rng.normal(size=(faces, causes))

    def view(size):
        inner = np.tanh(bend * hidden @ rng.normal(size=(causes, 64)) / causes**0.5) / bend
        inner += bend * np.abs(hidden @ rng.normal(size=(causes, 64))) / causes**0.5
        return inner @ rng.normal(size=(64, size)) / 8

    features = np.maximum(hidden @ rng.normal(size=(causes, width)) / causes**0.5 + 1, 0)
    latents = view(int(np.prod(shape))).reshape(faces, *shape)
    return tuple(
        (each + noise * rng.normal(size=each.shape)).astype(np.float32)
        for each in (features, latents)
    )


def names(count, prefix="face"):
    return [f"{prefix}{index}" for index in range(count)]


def put(server, values, origin, ids=None, **attributes):
    """An Input of features or latents. The ids are face0, face1 and so on, unless given."""
    ids = names(len(values)) if ids is None else ids
    dimensions = ["stimulus", "row", "unit"] if values.ndim == 3 else ["stimulus", "unit"]
    given = server.put_array(values, dimensions, {"stimulus": ids})
    first, *_, last = given["value"]["array"]["dimensions"]
    first["attributes"] = [{"name": name, "texts": texts} for name, texts in attributes.items()]
    if origin:
        last["origin"] = origin
    return given


def fit(server, features, latents, **fields):
    """Takes arrays or Inputs."""
    if isinstance(features, np.ndarray):
        features = put(server, features, NETWORK)
    if isinstance(latents, np.ndarray):
        latents = put(server, latents, GENERATOR)
    return server.run("FitMapper", features=features, latents=latents, **fields)


def stored(result, name=""):
    return {"digest": output(result, name).digest}


def run_map(server, fitted, features, **fields):
    if isinstance(features, np.ndarray):
        features = put(server, features, NETWORK, names(len(features), "new"))
    return server.run("MapFeatures", mapper=stored(fitted), features=features, **fields)


def mapped(server, fitted, features, **fields):
    return server.read_array(run_map(server, fitted, features, **fields).outputs[0])


def record_of(server, fitted):
    pieces = server.call("Export", data=stored(fitted))
    return json.loads(b"".join(each.content for each in pieces if each.suffix == "/config.json"))


def held_out(fitted, column):
    """{predictor: value}"""
    table = columns(output(fitted, "held_out"))
    return dict(zip(table["predictor"], table[column], strict=True))


def p_of(fitted):
    return float(re.search(r"p [=<] ([\d.]+)", fitted.finding)[1])


def photos_of(rng, people, width, shape, known=0.5):
    """Pairs for photos of `people`. The features hold a share of what makes a person's latent, and
    they also tell people apart by what has nothing to do with it."""
    count, size = people.max() + 1, int(np.prod(shape))
    seen, unseen, other = (rng.normal(size=(count, causes)) for causes in (4, 4, width))
    features = seen @ rng.normal(size=(4, width)) / 2 + other / 2
    causes = np.hstack([known**0.5 * seen, (1 - known) ** 0.5 * unseen])
    latents = (causes @ rng.normal(size=(8, size)) / 2).reshape(count, *shape)
    return tuple(
        (each[people] + 0.2 * rng.normal(size=each[people].shape)).astype(np.float32)
        for each in (features, latents)
    )


SHUFFLED = {"W": ((16,), False), "W+": ((18, 4), False), "W+ by identity": ((6, 4), True)}


def p_of_shuffled_pairs(server, case, seed):
    """The latents are far from Gaussian, so the flows learn something, and the held-out faces have
    weights to choose from. Identities have 1 to 12 photos, and are shuffled whole."""
    shape, by_identity = SHUFFLED[case]
    rng = np.random.default_rng(seed)
    people = np.repeat(range(80), rng.integers(1, 13, 80)) if by_identity else np.arange(200)
    features = simulate(rng, people.max() + 1)[0]
    latents = rng.exponential(size=(people.max() + 1, *shape))
    features, latents = (
        (each[people] + 0.1 * rng.normal(size=each[people].shape)).astype(np.float32)
        for each in (features, latents)
    )
    options = BRIEF | {"steps": 120, "check_every": 4, "learning_rate": 0.01, "seed": seed}
    features = put(server, features, NETWORK, person=[str(each) for each in people])
    return p_of(fit(server, features, latents, identity_column="person", **options))


def affine(x, matrix):
    return x @ matrix[..., :-1, :] + matrix[..., -1:, :]


def to_normal(weights, x, condition):
    """z and log det(dz/dx) of points [flow, face, direction], as docs/mappers.md defines them."""
    halves = [x[..., 1::2], x[..., 0::2]]
    log_determinant = 0
    for index in range(sum(name.endswith(".output") for name in weights)):
        own = {name.split(".")[-1]: each for name, each in weights.items() if f".{index}." in name}
        first = affine(condition, own["from_condition"]) + halves[1 - index % 2] @ own["from_kept"]
        r, shift = affine(affine(first.relu(), own["hidden"]).relu(), own["output"]).chunk(2, -1)
        s = 2 * torch.nn.functional.softsign(r / 2)
        halves[index % 2] = (halves[index % 2] - shift) * torch.exp(-s)
        log_determinant = log_determinant - s.sum(-1)
    z = torch.empty_like(x)
    z[..., 1::2], z[..., 0::2] = halves
    return z, log_determinant


class Reference:
    """A stored mapper, in float64."""

    def __init__(self, tensors, options):
        self.tensors = {name: each.double() for name, each in tensors.items()}
        self.flows = {name: each for name, each in self.tensors.items() if "couplings" in name}
        self.components, self.directions = options["components"], options["directions"]

    def conditions(self, features):
        """The scores, and what the couplings see."""
        mean, gain, axes = (self.tensors[f"features.{name}"] for name in ("mean", "gain", "axes"))
        standardised = ((torch.tensor(features) - mean) * gain).clamp(-12, 12)
        scores = standardised @ axes
        return scores, scores[:, : self.components] if self.components else standardised

    def whiten(self, latents, scores):
        """From [face, flow, unit] to [flow, face, direction]."""
        mean, basis, slopes, deviation = (
            self.tensors[f"latents.{name}"] for name in ("mean", "basis", "slopes", "deviation")
        )
        return ((latents - mean).transpose(0, 1) @ basis - scores @ slopes) / deviation[:, None]

    def z(self, latents, features):
        scores, seen = self.conditions(features)
        x = self.whiten(latents, scores)
        flowed, _ = to_normal(self.flows, x[..., : self.directions], seen)
        return torch.cat([flowed, x[..., self.directions :]], -1).transpose(0, 1)
