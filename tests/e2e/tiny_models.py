"""Small networks with random weights, and their forward passes in plain NumPy, in float64.

Nothing is folded, fused or skipped here, so the passes are a reference for Likeness's own.
"""

import json
import struct

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.special import erf, softmax

MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]


def safetensors_bytes(tensors, kind="F32"):
    encode = {
        "F64": lambda values: values.astype("<f8"),
        "F32": lambda values: values.astype("<f4"),
        "F16": lambda values: values.astype("<f2"),
        "BF16": lambda values: (values.astype("<f4").view("<u4") >> 16).astype("<u2"),
    }[kind]
    header, body = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        data = encode(values).tobytes()
        place = [len(body), len(body) + len(data)]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": place}
        body += data
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + body


class TinyModel:
    """Its first pass draws the weights. All three stored types hold them exactly."""

    def __init__(self, config, processor):
        self.config = config
        self.processor = {"image_mean": MEAN, "image_std": DEVIATION, **processor}
        self.rng = np.random.default_rng(5)
        self.tensors = {}
        self.features([Image.new("RGB", (50, 50))])

    def tensor(self, name, *shape, around=0.0):
        if name not in self.tensors:
            spread = 2.0 ** -round(np.log2(np.prod(shape[1:])) / 2) if shape[1:] else 0.125
            self.tensors[name] = around + spread * self.rng.integers(-16, 17, shape) / 8
        return self.tensors[name]

    def linear(self, name, x, units):
        weight = self.tensor(f"{name}.weight", units, x.shape[-1])
        return x @ weight.T + self.tensor(f"{name}.bias", units)

    def scale_and_shift(self, name, x):
        scale = self.tensor(f"{name}.weight", x.shape[-1], around=1)
        return x * scale + self.tensor(f"{name}.bias", x.shape[-1])

    def features(self, images):
        """Each layer as [image, ...], in the order in which Likeness flattens it."""
        pixels = np.stack([np.asarray(self.resize(image.convert("RGB"))) for image in images])
        return dict(self.forward((pixels / 255 - MEAN) / DEVIATION))

    def save(self, folder, kind="F32"):
        folder.mkdir(exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        (folder / "preprocessor_config.json").write_text(json.dumps(self.processor))
        (folder / "model.safetensors").write_bytes(safetensors_bytes(self.tensors, kind))
        return folder


def resize_and_crop(image, shorter_side, side):
    size = [int(shorter_side * each / min(image.size)) for each in image.size]
    left, top = ((each - side) // 2 for each in size)
    return image.resize(size, Image.BICUBIC).crop((left, top, left + side, top + side))


def windows(x, size, stride, padding, fill=0.0):
    """From [image, y, x, channel] to [image, y, x, channel, size, size]."""
    x = np.pad(x, [(0, 0), (padding, padding), (padding, padding), (0, 0)], constant_values=fill)
    return sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride]


class TinyResNet(TinyModel):
    """Its feature maps are 25, 13 and 7 pixels wide, so tiles of 4 overhang their edges.

    The first stage is large enough to run one image at a time, and the others run in batches.
    """

    def __init__(self, layer_type="bottleneck"):
        config = {"model_type": "resnet", "layer_type": layer_type, "embedding_size": 16}
        config |= {"depths": [2, 2, 1], "hidden_sizes": [64, 128, 40]}
        super().__init__(config, {"size": 99, "crop_pct": 0.9})

    def resize(self, image):
        return resize_and_crop(image, 110, 99)

    def unit(self, name, x, channels, size, stride=1):
        kernel = self.tensor(f"{name}.convolution.weight", channels, x.shape[-1], size, size)
        x = np.tensordot(windows(x, size, stride, size // 2), kernel, [(3, 4, 5), (1, 2, 3)])
        mean = self.tensor(f"{name}.normalization.running_mean", channels)
        variance = self.tensor(f"{name}.normalization.running_var", channels, around=1)
        return self.scale_and_shift(f"{name}.normalization", (x - mean) / np.sqrt(variance + 1e-5))

    def block(self, name, x, width, stride):
        plan = [(width, 3, stride), (width, 3, 1)]
        if self.config["layer_type"] == "bottleneck":
            plan = [(width // 4, 1, 1), (width // 4, 3, stride), (width, 1, 1)]
        y = self.unit(f"{name}.layer.0", x, *plan[0])
        for index in range(1, len(plan)):
            y = self.unit(f"{name}.layer.{index}", np.maximum(y, 0), *plan[index])
        if y.shape != x.shape:
            x = self.unit(f"{name}.shortcut", x, width, 1, stride)
        return np.maximum(x + y, 0)

    def forward(self, x):
        x = np.maximum(self.unit("resnet.embedder.embedder", x, 16, 7, 2), 0)
        x = windows(x, 3, 2, 1, -np.inf).max((-1, -2))
        yield "stem", x.transpose(0, 3, 1, 2)
        blocks = 0
        for stage, width in enumerate(self.config["hidden_sizes"]):
            for index in range(self.config["depths"][stage]):
                name = f"resnet.encoder.stages.{stage}.layers.{index}"
                x = self.block(name, x, width, 2 if stage > 0 and index == 0 else 1)
                blocks += 1
                yield f"block{blocks}", x.transpose(0, 3, 1, 2)
            yield f"stage{stage + 1}", x.transpose(0, 3, 1, 2)
        yield "pool", x.mean((1, 2))
        yield "logits", self.linear("classifier.1", x.mean((1, 2)), 7)


def bicubic_matrix(old, new):
    """PyTorch's bicubic interpolation: Keys's kernel with a = -0.75, and edges repeated."""
    matrix = np.zeros((new, old))
    for row in range(new):
        centre = (row + 0.5) * old / new - 0.5
        for tap in range(int(np.floor(centre)) - 1, int(np.floor(centre)) + 3):
            terms = [1.25, -2.25, 0, 1] if abs(tap - centre) <= 1 else [-0.75, 3.75, -6, 3]
            matrix[row, np.clip(tap, 0, old - 1)] += np.polyval(terms, abs(tap - centre))
    return matrix


class TinyTransformer(TinyModel):
    """Sees 4 × 4 patches of 8 pixels. As DINOv2, it has position embeddings for 7 × 7."""

    WIDTH, HEADS = 24, 2

    def __init__(self, model_type="vit"):
        self.dinov2 = model_type == "dinov2"
        config = {"model_type": model_type, "num_hidden_layers": 3, "patch_size": 8}
        config |= {"hidden_size": self.WIDTH, "num_attention_heads": self.HEADS}
        config |= {"layer_norm_eps": 1e-3}
        if self.dinov2:
            processor = {"size": {"shortest_edge": 40}, "crop_size": {"height": 35, "width": 35}}
            super().__init__(config | {"image_size": 56, "mlp_ratio": 2}, processor)
        else:
            super().__init__(config | {"image_size": 32, "intermediate_size": 48}, {"size": 32})

    def resize(self, image):
        if self.dinov2:
            return resize_and_crop(image, 40, 35)
        return image.resize((32, 32), Image.BILINEAR)

    def norm(self, name, x):
        centred = x - x.mean(-1, keepdims=True)
        return self.scale_and_shift(name, centred / np.sqrt(x.var(-1, keepdims=True) + 1e-3))

    def embeddings(self, x):
        name, side = "embeddings.patch_embeddings.projection", self.config["image_size"] // 8
        kernel = self.tensor(f"{name}.weight", self.WIDTH, 3, 8, 8)
        x = np.tensordot(windows(x, 8, 8, 0), kernel, [(3, 4, 5), (1, 2, 3)])
        learned = self.tensor("embeddings.position_embeddings", 1, side**2 + 1, self.WIDTH)[0]
        fit = bicubic_matrix(side, 4)
        x += np.einsum("ay,bx,yxc->abc", fit, fit, learned[1:].reshape(side, side, -1))
        x = x.reshape(len(x), 16, -1) + self.tensor(f"{name}.bias", self.WIDTH)
        first = self.tensor("embeddings.cls_token", 1, 1, self.WIDTH) + learned[0]
        return np.concatenate([first.repeat(len(x), 0), x], 1)

    def attention(self, name, x):
        q, k, v = (
            self.linear(f"{name}.attention.{part}", x, self.WIDTH).reshape(-1, 17, self.HEADS, 12)
            for part in ("query", "key", "value")
        )
        weights = softmax(np.einsum("nqhc,nkhc->nhqk", q, k) / np.sqrt(12), axis=-1)
        mixed = np.einsum("nhqk,nkhc->nqhc", weights, v).reshape(x.shape)
        return self.linear(f"{name}.output.dense", mixed, self.WIDTH)

    def block(self, name, x):
        parts = ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense")
        scales = (1, 1)
        if self.dinov2:
            parts = ("norm1", "norm2", "mlp.fc1", "mlp.fc2")
            scales = [self.tensor(f"{name}.layer_scale{i}.lambda1", 24, around=0.5) for i in (1, 2)]
        before, after, expand, contract = (f"{name}.{part}" for part in parts)
        x = x + scales[0] * self.attention(f"{name}.attention", self.norm(before, x))
        y = self.linear(expand, self.norm(after, x), 48)
        return x + scales[1] * self.linear(contract, y * (1 + erf(y / np.sqrt(2))) / 2, self.WIDTH)

    def forward(self, x):
        x = self.embeddings(x)
        yield "embeddings", x
        for index in range(3):
            x = self.block(f"encoder.layer.{index}", x)
            yield f"block{index + 1}", x
            yield f"block{index + 1}_cls", x[:, 0]
        x = self.norm("layernorm", x)
        yield from {"tokens": x, "mean": x[:, 1:].mean(1), "cls": x[:, 0]}.items()
        if not self.dinov2:
            yield "pooler", np.tanh(self.linear("pooler.dense", x[:, 0], self.WIDTH))
        summary = np.hstack([x[:, 0], x[:, 1:].mean(1)]) if self.dinov2 else x[:, 0]
        yield "logits", self.linear("classifier", summary, 7)
