"""The e4e encoder (Tov et al. 2021) in plain PyTorch, as the reference for inversion.

Its state dict has the names and shapes of the published checkpoints' "encoder".
"""

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from tests.support.stylegan import Dense

SIDE = 256


class Gate(nn.Module):
    """Squeeze and excitation (Hu, Shen & Sun 2018)."""

    def __init__(self, width):
        super().__init__()
        narrow = max(width // 16, 1)
        self.fc1 = nn.Conv2d(width, narrow, 1, bias=False)
        self.fc2 = nn.Conv2d(narrow, width, 1, bias=False)

    def forward(self, x):
        return x * self.fc2(self.fc1(x.mean((2, 3), keepdim=True)).relu()).sigmoid()


class Unit(nn.Module):
    """ArcFace's improved residual unit (Deng et al. 2019)."""

    def __init__(self, inputs, width, stride):
        super().__init__()
        self.stride, self.shortcut_layer = stride, None
        if inputs != width:
            projection = nn.Conv2d(inputs, width, 1, stride, bias=False)
            self.shortcut_layer = nn.Sequential(projection, nn.BatchNorm2d(width))
        first = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
        second = nn.Conv2d(width, width, 3, stride, padding=1, bias=False)
        steps = nn.BatchNorm2d(inputs), first, nn.PReLU(width), second, nn.BatchNorm2d(width)
        self.res_layer = nn.Sequential(*steps, Gate(width))

    def forward(self, x):
        if self.shortcut_layer is None:
            return self.res_layer(x) + x[..., :: self.stride, :: self.stride]
        return self.res_layer(x) + self.shortcut_layer(x)


class Head(nn.Module):
    """Halves a map until it is one vector."""

    def __init__(self, width, halvings):
        super().__init__()
        self.convs = nn.Sequential()
        for _ in range(halvings):
            self.convs.extend([nn.Conv2d(width, width, 3, 2, 1), nn.LeakyReLU(0.01)])
        self.linear = Dense(width, width)

    def forward(self, x):
        return self.linear(self.convs(x).flatten(1))


def level_of(row):
    return (row >= 3) + (row >= 7)


class Encoder(nn.Module):
    """The last of `widths` is that of W."""

    def __init__(self, rows=18, widths=(64, 128, 256, 512), depths=(3, 4, 14, 3)):
        super().__init__()
        stem = nn.Conv2d(3, widths[0], 3, padding=1, bias=False)
        self.input_layer = nn.Sequential(stem, nn.BatchNorm2d(widths[0]), nn.PReLU(widths[0]))
        self.body, self.ends = nn.Sequential(), np.cumsum(depths).tolist()
        for inputs, width, depth in zip((widths[0], *widths), widths, depths, strict=False):
            self.body.append(Unit(inputs, width, 2))
            self.body.extend(Unit(width, width, 1) for _ in range(depth - 1))
        self.styles = nn.ModuleList(Head(widths[3], 4 + level_of(row)) for row in range(rows))
        self.latlayer1 = nn.Conv2d(widths[2], widths[3], 1)
        self.latlayer2 = nn.Conv2d(widths[1], widths[3], 1)

    def forward(self, images, deltas=True):
        """From [face, 3, 256, 256] to offsets from the mean latent. pSp has no `deltas`."""
        stages = [self.input_layer(images)]
        for start, end in zip([0, *self.ends], self.ends, strict=False):
            stages.append(self.body[start:end](stages[-1]))
        pyramid = [stages[4]]
        for finer in (self.latlayer1(stages[3]), self.latlayer2(stages[2])):
            options = {"scale_factor": 2, "mode": "bilinear", "align_corners": True}
            pyramid.append(finer + functional.interpolate(pyramid[-1], **options))
        rows = torch.stack([head(pyramid[level_of(i)]) for i, head in enumerate(self.styles)], 1)
        if deltas:
            rows[:, 1:] += rows[:, :1]
        return rows


def random_encoder(seed=0, **sizes):
    """Every tensor matters in it, and the image still shows in its deepest layers."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        with torch.device("meta"):
            encoder = Encoder(**sizes)
        encoder.to_empty(device="cpu")
        for name, module in encoder.named_modules():
            if isinstance(module, nn.BatchNorm2d):
                module.weight.uniform_(0.3, 1.2)
                module.running_var.uniform_(0.7, 2)
                module.running_mean.normal_(0, 0.2)
                module.num_batches_tracked.zero_()
            elif isinstance(module, nn.PReLU):
                module.weight.uniform_(-0.2, 0.5)
            elif isinstance(module, nn.Conv2d):
                bound = ((6 if "convs" in name else 3) / module.weight[0].numel()) ** 0.5
                module.weight.uniform_(-bound, bound)
            elif isinstance(module, Dense):
                module.weight.normal_(0, 0.3)
            if getattr(module, "bias", None) is not None:
                module.bias.normal_(0, 0.1)
    return encoder.eval().requires_grad_(False)


def checkpoint_of(encoder, generator, latent_avg, **opts):
    """As training saves it."""
    parts = {"encoder": encoder, "decoder": generator}
    usual = {"encoder_type": "Encoder4Editing", "start_from_latent_avg": True, "lr": 1e-4}
    state = nn.ModuleDict(parts).state_dict()
    return {"state_dict": state, "opts": usual | opts, "latent_avg": latent_avg}


def as_input(images):
    """From Pillow's images to the encoder's input."""
    pixels = np.stack([image.resize((SIDE, SIDE), Image.BILINEAR) for image in images])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
