"""A step of the flows' training, beside the same flows in PyTorch eager with fused Adam.

Likeness is timed by a running job's progress, as a client sees it, and the job is then cancelled.
PyTorch is given whitened points, adds no jitter and makes no check. It trains all flows by batched
products, or else one after another, which keeps each in the cache; the faster way counts.
tests/e2e/test_flows.py shows that the two take the same steps.
"""

import statistics
import time
from dataclasses import dataclass

import numpy as np

from tests.benchmarks.harness import Row, benchmark, timed
from tests.support.jobs import metadata, until_idle
from tests.support.server import until

FACES = 100
CHECK_EVERY = 150  # The study's training would check every 13,334 steps.


@dataclass
class Shape:
    flows: int = 18
    units: int = 512
    width: int = 512
    batch: int = 12
    hidden: int = 128
    couplings: int = 4

    def __str__(self):
        return (
            f"{self.flows} × {self.units}, batch {self.batch}, {self.width:,}-unit embedding, "
            f"{self.couplings} couplings of {self.hidden}"
        )


# The study's with CLIP and with VGG-16, and one that fills no vector or panel.
SHAPES = [Shape(), Shape(width=4096), Shape(14, 301, 777, 21, 100, 5)]


def seconds_of_our_step(server, shape, features, latents):
    job = server.call(
        "FitMapper",
        features=server.put_array(features, ["stimulus", "unit"]),
        latents=server.put_array(latents, ["stimulus", "row", "unit"]),
        steps=400_000,
        check_every=CHECK_EVERY,
        batch_size=shape.batch,
        hidden_units=shape.hidden,
        couplings=shape.couplings,
        learning_rate=1e-5,
        weight_decay=0,
        directions=shape.units,
        components=0,
        keep_last=True,
    )

    def reach(step):
        def reached():
            state = metadata(server, job)
            assert not state.HasField("end_time"), server.wait(job)
            return state.progress.stage == "Training the flows" and state.progress.done >= step

        until(reached, pause=0.01)
        return time.perf_counter()

    # One whole round, with its check.
    seconds = -reach(CHECK_EVERY // 10) + reach(CHECK_EVERY // 10 + CHECK_EVERY)
    server.call("CancelOperation", name=job.name)
    until_idle(server.process)
    return seconds / CHECK_EVERY


def pytorch_step(shape, features, points):
    """The function for one step. `points` is [flow, face, unit], or [face, unit] for one flow."""
    import torch

    conditions, points = torch.tensor(features), torch.tensor(points)
    flows = points.shape[:-2]
    product = torch.baddbmm if flows else torch.addmm
    couplings = []
    for index in range(shape.couplings):
        changed, hidden = (shape.units + index % 2) // 2, shape.hidden
        sizes = [(shape.width, hidden), (shape.units - changed, hidden), (hidden, hidden)]
        sizes += [(hidden, 2 * changed), (1, hidden), (1, hidden), (1, 2 * changed)]
        couplings.append([(torch.randn(*flows, *size) / 100).requires_grad_() for size in sizes])
    adam = torch.optim.Adam([each for own in couplings for each in own], 1e-5, fused=True)

    def step():
        faces = torch.randint(FACES, (shape.batch,))
        changed, kept = points[..., faces, :].tensor_split([shape.units // 2], -1)
        condition = conditions[faces].expand(*flows, -1, -1)
        loss = 0
        for from_condition, from_kept, hidden, out, *biases in couplings:
            first = product(product(biases[0], condition, from_condition), kept, from_kept).relu()
            second = product(biases[1], first, hidden).relu()
            r, shift = product(biases[2], second, out).chunk(2, -1)
            s = r / (1 + r.abs() / 2)
            changed, kept = kept, (changed - shift) * torch.exp(-s)
            loss = loss + s.sum()
        adam.zero_grad()
        ((loss + (changed.square().sum() + kept.square().sum()) / 2) / shape.batch).backward()
        adam.step()

    return step


def seconds_of(step, steps):
    return statistics.median([timed(step)[0] for _ in range(3 + steps)][3:])


@benchmark
def flow_step(server, rng, rounds):
    for shape in SHAPES:
        ours, batched, looped = [], [], []
        for _ in range(rounds):
            features = rng.standard_normal((FACES, shape.width), np.float32)
            latents = rng.standard_normal((FACES, shape.flows, shape.units), np.float32)
            points = np.ascontiguousarray(latents.transpose(1, 0, 2))
            ours.append(seconds_of_our_step(server, shape, features, latents))
            batched.append(seconds_of(pytorch_step(shape, features, points), 7))
            looped.append(shape.flows * seconds_of(pytorch_step(shape, features, points[0]), 50))
        theirs = {"batched": statistics.median(batched), "flow by flow": statistics.median(looped)}
        for way, seconds in theirs.items():
            target = 3 if seconds == min(theirs.values()) else None
            work = f"Flow training step, {shape}"
            yield Row(work, statistics.median(ours), f"PyTorch eager, {way}", seconds, target)
