"""A step of the study's training (18 flows of 512 units, batch 12), beside PyTorch eager.

Likeness is timed by a running job's progress, as a client sees it, and the job is then cancelled:
its checkpoint would be half a gigabyte. PyTorch is given whitened points, and adds no jitter.
tests/e2e/test_flows.py shows that the two take the same steps.
"""

import statistics
import time

import numpy as np

from tests.benchmarks.harness import Row, benchmark, timed
from tests.support.jobs import metadata, until_idle
from tests.support.server import until

FLOWS, UNITS, HIDDEN, COUPLINGS, BATCH, FACES = 18, 512, 128, 4, 12, 100
CHECK_EVERY = 150  # The study's training would check every 13,334 steps.


def seconds_of_our_step(server, features, latents):
    job = server.call(
        "FitMapper",
        features=server.put_array(features, ["stimulus", "unit"]),
        latents=server.put_array(latents, ["stimulus", "row", "unit"]),
        steps=400_000,
        check_every=CHECK_EVERY,
        batch_size=BATCH,
        learning_rate=1e-5,
        directions=UNITS,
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


def pytorch_steps(features, latents):
    """{name: function that gives the function for one step}"""
    import torch
    from torch import nn

    half, width = UNITS // 2, features.shape[1]
    conditions, points = torch.tensor(features), torch.tensor(latents).transpose(0, 1).contiguous()

    def loss(x, network):
        changed, kept = x.chunk(2, -1)
        total = 0
        for index in range(COUPLINGS):
            r, shift = network(index, kept).chunk(2, -1)
            s = r / (1 + r.abs() / 2)
            changed, kept = kept, (changed - shift) * torch.exp(-s)
            total = total + s.sum()
        return (total + (changed.square().sum() + kept.square().sum()) / 2) / BATCH

    def stepper(parameters, loss_of):
        adam = torch.optim.Adam(parameters, 1e-5, fused=True)

        def step():
            faces = torch.randint(FACES, (BATCH,))
            adam.zero_grad()
            loss_of(points[:, faces], conditions[faces]).backward()
            adam.step()

        return step

    def batched():
        sizes = [(width, HIDDEN), (half, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, UNITS)]
        sizes += [(1, HIDDEN), (1, HIDDEN), (1, UNITS)]
        couplings = [
            [nn.Parameter(torch.randn(FLOWS, *size) / 100) for size in sizes]
            for _ in range(COUPLINGS)
        ]

        def loss_of(x, condition):
            def network(index, kept):
                from_condition, from_kept, hidden, out, *biases = couplings[index]
                first = torch.baddbmm(biases[0], condition.expand(FLOWS, -1, -1), from_condition)
                first = torch.baddbmm(first, kept, from_kept).relu()
                return torch.baddbmm(biases[2], torch.baddbmm(biases[1], first, hidden).relu(), out)

            return loss(x, network)

        return stepper([each for coupling in couplings for each in coupling], loss_of)

    def separate():
        def layers():
            first, second = nn.Linear(half + width, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
            return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Linear(HIDDEN, UNITS))

        flows = nn.ModuleList(
            nn.ModuleList(layers() for _ in range(COUPLINGS)) for _ in range(FLOWS)
        )

        def loss_of(x, condition):
            return sum(
                loss(row, lambda index, kept, f=flow: f[index](torch.cat([kept, condition], 1)))
                for row, flow in zip(x, flows, strict=True)
            )

        return stepper(flows.parameters(), loss_of)

    return {"bmm and fused Adam": batched, "18 modules and fused Adam": separate}


def seconds_of_their_step(make):
    step = make()
    return statistics.median([timed(step)[0] for _ in range(8)][2:])


@benchmark
def flow_step(server, rng, rounds):
    for width in (512, 4096):
        ours, theirs = [], {}
        for _ in range(rounds):
            features = rng.standard_normal((FACES, width), np.float32)
            latents = rng.standard_normal((FACES, FLOWS, UNITS), np.float32)
            ours.append(seconds_of_our_step(server, features, latents))
            for name, make in pytorch_steps(features, latents).items():
                theirs.setdefault(name, []).append(seconds_of_their_step(make))
        work = f"Flow training step, 18 × 512, batch 12, {width:,}-unit embedding"
        for name, times in theirs.items():
            peer = f"PyTorch eager, {name}"
            yield Row(work, statistics.median(ours), peer, statistics.median(times), 3)
