"""The refinement that docs/inversion.md describes, with PyTorch's autograd and Adam."""

import math

import torch
from torch.nn import functional

from tests.support.synthesis import pixels_of


def as_targets(images):
    """From paths or files' bytes to [face, 3, y, x] of -1 to 1."""
    return torch.tensor(pixels_of(images)).permute(0, 3, 1, 2).contiguous() / 127.5 - 1


def deviations_of_w(server, generator):
    sampled = server.run("SampleLatents", generator=generator, samples=1024, seed=0)
    return torch.tensor(server.read_array(sampled.outputs[0])).std(0)


def shrunk(images, side):
    return functional.avg_pool2d(images, images.shape[-1] // side)


def errors_in_levels(drawn, targets):
    difference = shrunk(drawn.clamp(-1, 1), targets.shape[-1]) - targets
    return 127.5 * difference.square().mean((1, 2, 3)).sqrt()


def image_loss(difference):
    sides = [8 << level for level in range(int(math.log2(difference.shape[-1])) - 2)]
    scales = [shrunk(difference, side) for side in sides]
    parts = [part for it in scales for part in (it, it.diff(dim=2), it.diff(dim=3))]
    return sum(part.square().mean() for part in parts) / len(sides)


def refine(generator, target, start, deviations, steps, learning_rate=0.1, pull=0.01):
    """For one face, from `start`, [row, unit]. Gives the latent that is kept, and its error."""
    shared = torch.zeros(start.shape[1], requires_grad=True)
    own = torch.zeros(start.shape, requires_grad=True)
    adam = torch.optim.Adam([shared, own], betas=(0.9, 0.99), eps=1e-12)
    tried = []
    for step in range(steps + 1):
        with torch.set_grad_enabled(step < steps):
            latent = start + (shared + own) * deviations
            drawn = generator(latent[None])
            loss = image_loss(shrunk(drawn, target.shape[-1]) - target)
            loss = loss + pull * (shared + own).square().mean()
        error = errors_in_levels(drawn.detach(), target).item()
        tried.append((loss.item(), latent.detach(), error))
        if step == steps:
            break
        rising = min((step + 1) / max(steps / 20, 5), 1)
        falling = math.sin(math.pi / 2 * min(2 - 2 * step / steps, 1)) ** 2
        adam.param_groups[0]["lr"] = learning_rate * rising * falling / 2
        adam.zero_grad()
        loss.backward()
        adam.step()
    return min((it for it in tried if it[2] <= tried[0][2]), key=lambda it: it[0])[1:]
