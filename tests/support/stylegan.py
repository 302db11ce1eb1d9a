"""StyleGAN2 (Karras et al. 2020) in plain PyTorch, as the reference for synthesis.

Its state dict has the names and shapes of rosinality's layout, and it can be trained.
"""

import math

import torch
from torch import nn
from torch.nn import functional

# Channels at 4, 8, ... 1024 px in the paper's configuration F.
FULL_CHANNELS = (512, 512, 512, 512, 512, 256, 128, 64, 32)
MAPPING_RATE = 0.01


def activated(x):
    return functional.leaky_relu(x, 0.2) * math.sqrt(2)


def holder(**members):
    """A module that only gives names to parameters and buffers."""
    module = nn.Module()
    for name, member in members.items():
        if isinstance(member, nn.Parameter):
            module.register_parameter(name, member)
        else:
            module.register_buffer(name, member)
    return module


def binomial_filter():
    """Sums to 4, since three in four of the pixels that it smooths are inserted zeros."""
    taps = torch.tensor([1.0, 3.0, 3.0, 1.0]) / 4
    return holder(kernel=torch.outer(taps, taps))


class Dense(nn.Module):
    """With the equalised learning rate: weights are stored at unit scale and scaled in use."""

    def __init__(self, inputs, outputs, bias=0.0, rate=1.0):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias = nn.Parameter(torch.full((outputs,), bias))
        self.rate = rate

    def forward(self, x):
        gain = self.rate / math.sqrt(self.weight.shape[1])
        return functional.linear(x, self.weight * gain, self.bias * self.rate)


class Modulated(nn.Module):
    """A convolution whose input channels a latent scales. All but those of 1 x 1 demodulate."""

    def __init__(self, inputs, outputs, window, units, doubles=False):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(1, outputs, inputs, window, window))
        self.blur = binomial_filter() if doubles else None
        self.modulation = Dense(units, inputs, bias=1.0)

    def convolve(self, x, weight, groups):
        if self.blur is None:
            return functional.conv2d(x, weight, padding=weight.shape[-1] // 2, groups=groups)
        weight = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
        x = functional.conv_transpose2d(x, weight, stride=2, groups=groups)
        kernel = self.blur.kernel.flip(0, 1).expand(x.shape[1], 1, 4, 4)
        return functional.conv2d(x, kernel, padding=1, groups=x.shape[1])

    def forward(self, x, w, grouped):
        weight = self.weight[0] / math.sqrt(self.weight[0, 0].numel())
        style = self.modulation(w)
        demodulates = weight.shape[-1] > 1
        if grouped:
            own = weight * style[:, None, :, None, None]
            if demodulates:
                own = own * (own.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()
            y = self.convolve(x.flatten(0, 1)[None], own.flatten(0, 1), len(x))
            return y[0].unflatten(0, (len(x), -1))
        y = self.convolve(x * style[:, :, None, None], weight, 1)
        if demodulates:
            power = style.square() @ weight.square().sum((2, 3)).T
            y = y * (power + 1e-8).rsqrt()[:, :, None, None]
        return y


class Layer(nn.Module):
    def __init__(self, inputs, outputs, units, doubles=False):
        super().__init__()
        self.conv = Modulated(inputs, outputs, 3, units, doubles)
        self.noise = holder(weight=nn.Parameter(torch.zeros(1)))
        self.activate = holder(bias=nn.Parameter(torch.zeros(outputs)))

    def forward(self, x, w, noise, grouped):
        y = self.conv(x, w, grouped) + self.noise.weight * noise
        return activated(y + self.activate.bias[:, None, None])


class Colours(nn.Module):
    def __init__(self, inputs, units, first=False):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1, 3, 1, 1))
        self.upsample = None if first else binomial_filter()
        self.conv = Modulated(inputs, 3, 1, units)

    def forward(self, x, w, image, grouped):
        colours = self.conv(x, w, grouped) + self.bias
        if self.upsample is None:
            return colours
        kernel = self.upsample.kernel.expand(3, 1, 4, 4)
        return colours + functional.conv_transpose2d(image, kernel, stride=2, padding=1, groups=3)


class Generator(nn.Module):
    """`channels` lists those at 4, 8, ... `side` px; `units` is the width of Z and W."""

    def __init__(self, side=1024, units=512, depth=8, channels=None):
        super().__init__()
        levels = int(math.log2(side)) - 1
        channels = list(channels or FULL_CHANNELS[:levels])
        assert len(channels) == levels
        self.side, self.units, self.rows = side, units, 2 * levels
        dense = [Dense(units, units, rate=MAPPING_RATE) for _ in range(depth)]
        self.style = nn.ModuleList([nn.Identity(), *dense])  # The layout counts them from 1.
        self.input = holder(input=nn.Parameter(torch.randn(1, channels[0], 4, 4)))
        self.conv1 = Layer(channels[0], channels[0], units)
        self.to_rgb1 = Colours(channels[0], units, first=True)
        self.convs, self.to_rgbs = nn.ModuleList(), nn.ModuleList()
        for inputs, outputs in zip(channels, channels[1:], strict=False):
            self.convs.append(Layer(inputs, outputs, units, doubles=True))
            self.convs.append(Layer(outputs, outputs, units))
            self.to_rgbs.append(Colours(outputs, units))
        sides = [4 << (i + 1) // 2 for i in range(self.rows - 1)]
        self.noises = holder(**{f"noise_{i}": torch.randn(1, 1, s, s) for i, s in enumerate(sides)})

    def to_w(self, z):
        """From Z to W, both [face, unit]."""
        w = z * (z.square().mean(1, keepdim=True) + 1e-8).rsqrt()
        for dense in self.style[1:]:
            w = activated(dense(w))
        return w

    def forward(self, latents, grouped=False):
        """From W [face, unit] or W+ [face, row, unit] to images [face, 3, y, x] of about -1 to 1.

        `grouped` scales each face's own copy of the weights instead of its activations. The result
        is the same, and either may be the faster.
        """
        if latents.ndim == 2:
            latents = latents[:, None].expand(-1, self.rows, -1)
        x, image = self.input.input.expand(len(latents), -1, -1, -1), None
        colours = [self.to_rgb1, *self.to_rgbs]
        for i, layer in enumerate([self.conv1, *self.convs]):
            x = layer(x, latents[:, i], getattr(self.noises, f"noise_{i}"), grouped)
            if i % 2 == 0:
                image = colours[i // 2](x, latents[:, i + 1], image, grouped)
        return image


def random_generator(seed=0, **sizes):
    """Every tensor matters in it, unlike in a fresh one, and few of its pixels saturate."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        generator = Generator(**sizes)
        for name, parameter in generator.named_parameters():
            if name.startswith("style") and name.endswith("bias"):
                parameter.normal_(0, 0.1 / MAPPING_RATE)
            elif name.endswith(("bias", "noise.weight")):
                parameter.add_(0.2 * torch.randn_like(parameter))
            if name.startswith("to_rgb") and "modulation" not in name:
                parameter.mul_(0.4 / math.sqrt(generator.rows))
    return generator.requires_grad_(False)


def to_bytes(images):
    """From [face, 3, y, x] to uint8 [face, y, x, 3]."""
    return ((images + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1).numpy()
