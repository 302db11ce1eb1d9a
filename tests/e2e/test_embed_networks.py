"""Networks from a folder, against the NumPy passes of tiny_models.py."""

import struct

import numpy as np
import pytest
from PIL import Image

from tests.e2e.tiny_models import TinyResNet, TinyTransformer, safetensors_bytes
from tests.support.embedding import (
    embed,
    refusal,
    relative_error,
    run_embed,
    save_photos,
    upload_images,
)
from tests.support.server import Server

MODELS = {
    "bottleneck": lambda: TinyResNet("bottleneck"),
    "basic": lambda: TinyResNet("basic"),
    "vit": lambda: TinyTransformer("vit"),
    "dinov2": lambda: TinyTransformer("dinov2"),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """More than a batch of any model, and no multiple of one."""
    rng = np.random.default_rng(1)
    sizes = rng.integers(20, 200, (19, 2)).tolist()
    return save_photos(tmp_path_factory.mktemp("photos"), sizes, rng)


@pytest.mark.parametrize("name", MODELS)
def test_every_layer_matches_numpy(server, photos, tmp_path, name):
    model = MODELS[name]()
    expected = model.features(map(Image.open, photos))
    ours = embed(server, photos, model.save(tmp_path), layers=list(expected))
    assert list(ours) == list(expected)
    for layer in expected:
        assert ours[layer].dtype == np.float32
        assert relative_error(ours[layer], expected[layer]) < 2e-5, layer


@pytest.mark.parametrize("name", MODELS)
def test_threads_neighbours_and_other_layers_change_no_bit(photos, tmp_path, name):
    folder = MODELS[name]().save(tmp_path / "model")
    with Server(tmp_path / "one", LIKENESS_THREADS=1) as one:
        together = embed(one, photos, folder, layers=["all"])
    with Server(tmp_path / "three", LIKENESS_THREADS=3) as three:
        for layer, features in together.items():
            alone = embed(three, photos[:0:-1], folder, layers=[layer])
            np.testing.assert_array_equal(alone[""], features[1:], layer)


@pytest.mark.parametrize("kind", ["F16", "BF16"])
def test_half_precision_weights_are_widened(server, photos, tmp_path, kind):
    model = TinyTransformer("dinov2")
    single = embed(server, photos, model.save(tmp_path / "single"))
    half = embed(server, photos, model.save(tmp_path / "half", kind))
    np.testing.assert_array_equal(half[""], single[""])


@pytest.mark.parametrize(("name", "layer"), [("basic", "pool"), ("vit", "cls"), ("dinov2", "cls")])
def test_default_layer_is_the_main_output_and_is_named_in_methods(
    server, photos, tmp_path, name, layer
):
    model = MODELS[name]()
    result = run_embed(server, photos, model.save(tmp_path / "mine"))
    (output,) = result.outputs
    expected = model.features(map(Image.open, photos))[layer]
    assert output.name == ""
    assert relative_error(server.read_array(output), expected) < 2e-5
    for words in ("from mine (", f"layer {layer} ", "antialiased", "means 0.4, 0.5, 0.6"):
        assert words in result.methods


def test_all_means_the_main_layers_from_the_input_onwards(server, photos, tmp_path):
    ours = embed(server, photos[:1], TinyResNet().save(tmp_path), layers=["pool", "all", "block1"])
    assert list(ours) == ["stem", "block1", "stage1", "stage2", "stage3", "pool", "logits"]


def test_rows_ids_and_attributes_come_in_natural_order(server, photos):
    stimuli = upload_images(server, photos[:3])
    stimuli["value"]["stimulus_set"] |= {
        "ids": ["b10", "b9", "a"],
        "attributes": [
            {"name": "age", "numbers": [1, 2, 3]},
            {"name": "kin", "texts": list("xyz")},
        ],
    }
    (output,) = server.run("Embed", stimuli=stimuli, model={"name": "pixels"}, size=4).outputs
    rows, units = output.data.array.dimensions
    assert (rows.name, units.name, rows.labels) == ("stimulus", "unit", ["a", "b9", "b10"])
    assert (rows.attributes[0].numbers, rows.attributes[1].texts) == ([3, 2, 1], list("zyx"))
    in_file_order = embed(server, photos[:3], "pixels", size=4)[""]
    np.testing.assert_array_equal(server.read_array(output), in_file_order[::-1])


def test_unknown_layer_gets_the_list_and_a_suggestion(server, photos, tmp_path):
    message = refusal(server, photos[:1], TinyResNet().save(tmp_path), layers=["pool", "logit"])
    assert 'no layer "logit". Did you mean "logits"?' in message
    assert "stem, block1, block2, stage1" in message


def test_size_is_refused_for_a_network(server, photos, tmp_path):
    assert "pixel model" in refusal(server, photos[:1], TinyResNet().save(tmp_path), size=64)


@pytest.mark.parametrize(
    ("name", "file", "option", "value"),
    [
        ("vit", "config", "hidden_act", "quick_gelu"),
        ("vit", "config", "num_attention_heads", 5),
        ("vit", "config", "num_hidden_layers", 10**12),
        ("vit", "config", "image_size", 64),
        ("vit", "config", "hidden_size", "24"),
        ("vit", "config", "num_channels", 1),
        ("vit", "config", "rotary", True),
        ("dinov2", "config", "use_swiglu_ffn", True),
        ("dinov2", "config", "patch_size", 40),
        ("basic", "config", "layer_type", "preactivation"),
        ("basic", "config", "depths", [2, 2]),
        ("basic", "processor", "crop_pct", 1.5),
        ("vit", "processor", "resample", 0),
        ("vit", "processor", "do_resize", False),
        ("vit", "processor", "image_std", [1, 0, 1]),
        ("vit", "processor", "do_flip_channel_order", True),
        ("vit", "processor", "image_processor_type", "LevitImageProcessor"),
        ("dinov2", "processor", "do_center_crop", False),
        ("dinov2", "processor", "crop_size", 48),
    ],
)
def test_option_that_is_not_implemented_is_refused_by_name(
    server, photos, tmp_path, name, file, option, value
):
    model = MODELS[name]()
    getattr(model, file)[option] = value
    message = refusal(server, photos[:1], model.save(tmp_path))
    assert f'config.json: The option "{option}"' in message


def with_header(text):
    return struct.pack("<Q", len(text)) + text + bytes(8)


BIAS = "layernorm.bias"
BAD_WEIGHTS = {
    "It is truncated: it has": lambda tensors: safetensors_bytes(tensors)[:-1],
    "It is truncated. Copy": lambda tensors: safetensors_bytes(tensors)[:100],
    "It is too long": lambda tensors: safetensors_bytes(tensors) + b"\0",
    "git lfs pull": lambda _: b"version https://git-lfs.github.com/spec/v1\n",
    "header is damaged": lambda _: with_header(b"[" * 1_000_000),
    'shape and place for "a"': lambda _: with_header(
        b'{"a": {"dtype": "F32", "shape": [-2], "data_offsets": [0, 8]}}'
    ),
    "overlap or leave a gap": lambda _: with_header(
        b'{"a": {"dtype": "F32", "shape": [1], "data_offsets": [4, 8]}}'
    ),
    "bytes, which its shape": lambda tensors: safetensors_bytes(tensors).replace(b"F32", b"F16"),
    'has the type "I32"': lambda tensors: safetensors_bytes(tensors).replace(b"F32", b"I32"),
    f'"{BIAS}" is missing': lambda tensors: safetensors_bytes(
        {name: values for name, values in tensors.items() if name != BIAS}
    ),
    f'"{BIAS}" has the shape [25], where the configuration calls for [24]': lambda tensors: (
        safetensors_bytes(tensors | {BIAS: np.zeros(25)})
    ),
    f'"{BIAS}" holds NaN': lambda tensors: safetensors_bytes(tensors | {BIAS: np.full(24, np.nan)}),
    'no place for "registers"': lambda tensors: safetensors_bytes(
        tensors | {"registers": np.zeros(4)}
    ),
}


@pytest.mark.parametrize("words", BAD_WEIGHTS)
def test_bad_weights_are_refused_with_the_cause(server, photos, tmp_path, words):
    model = TinyTransformer()
    (model.save(tmp_path) / "model.safetensors").write_bytes(BAD_WEIGHTS[words](model.tensors))
    message = refusal(server, photos[:1], tmp_path)
    assert "model.safetensors" in message
    assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"model_type": "t5"}', 'architecture is "t5"'),
        ('{"model_type": "vi', "config.json is not a JSON object"),
        ('{"a": ' + "[" * 500_000 + "]" * 500_000 + "}", "not a JSON object"),
        (
            '{"architecture": "resnet50d", "pretrained_cfg": {"input_size": [3, 224, 224]}}',
            '"architecture" is "resnet50d"',
        ),
    ],
    ids=["another family", "truncated", "deeply nested", "variant"],
)
def test_config_of_no_known_network_is_refused(server, photos, tmp_path, text, words):
    (TinyResNet().save(tmp_path) / "config.json").write_text(text)
    assert words in refusal(server, photos[:1], tmp_path)


@pytest.mark.parametrize("file", ["config.json", "preprocessor_config.json", "model.safetensors"])
def test_missing_file_is_named(server, photos, tmp_path, file):
    (TinyResNet().save(tmp_path) / file).unlink()
    assert f"It has no {file}" in refusal(server, photos[:1], tmp_path)


def test_features_that_overflow_fail_the_job(server, photos, tmp_path):
    model = TinyTransformer()
    for name in ("layernorm.weight", "classifier.weight"):
        model.tensors[name] *= 1e25
    message = refusal(server, photos[:1], model.save(tmp_path), layers=["logits"])
    assert "photo0000.png: The layer logits has NaN or infinite features" in message


def test_features_larger_than_the_memory_budget_stream_through(photos, tmp_path):
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET=32 << 20) as small:
        streamed = embed(small, photos, "pixels", size=500)[""]
    assert streamed.nbytes > 32 << 20
    for path, row in zip(photos, streamed, strict=True):
        expected = np.asarray(Image.open(path).resize((500, 500), Image.BICUBIC))
        np.testing.assert_array_equal(row, expected.transpose(2, 0, 1).ravel())
