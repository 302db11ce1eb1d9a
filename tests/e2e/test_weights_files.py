"""Weights in every form of file, which must give the very features of one safetensors file."""

import argparse
import collections
import gzip
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import grpc
import numpy as np
import pytest
import torch

from tests.e2e.tiny_models import TinyTransformer, safetensors_bytes
from tests.e2e.torch_files import Reduced, misplaced, python2_form, rezipped, saved, tar_form
from tests.support.embedding import save_photos, upload_images
from tests.support.refusals import refused
from tests.support.server import JobError

MODEL = TinyTransformer()
BIAS, MATRIX = "layernorm.bias", "classifier.weight"


def state_dict():
    state = collections.OrderedDict(
        (name, torch.tensor(values, dtype=torch.float32)) for name, values in MODEL.tensors.items()
    )
    state._metadata = collections.OrderedDict({"": {"version": 1}})
    return state


@pytest.fixture(scope="module")
def logits(server, tmp_path_factory):
    """logits({name: bytes}) embeds an image with these files of weights."""
    photos = save_photos(tmp_path_factory.mktemp("photos"), [(40, 30)], np.random.default_rng(0))
    stimuli = upload_images(server, photos)

    def stored(files):
        return [{"path": name, "chunks": server.upload(data)} for name, data in files.items()]

    options = {"config.json": MODEL.config, "preprocessor_config.json": MODEL.processor}
    common = stored({name: json.dumps(value).encode() for name, value in options.items()})

    def embed(files):
        model = {"value": {"model": {"source": "tiny", "files": common + stored(files)}}}
        result = server.run("Embed", stimuli=stimuli, model=model, layers=["logits"])
        return server.read_array(result.outputs[0])

    return embed


@pytest.fixture(scope="module")
def expected(logits):
    """test_embed_networks.py holds these to NumPy's."""
    return logits({"model.safetensors": safetensors_bytes(MODEL.tensors)})


def refusal(logits, files):
    return refused(logits, files)


def each(change, state):
    return {name: change(tensor) for name, tensor in state.items()}


def renamed(change, state):
    return {change(name): tensor for name, tensor in state.items()}


def in_one_storage(state):
    parts = torch.cat([tensor.flatten() for tensor in state.values()]).split(
        [tensor.numel() for tensor in state.values()]
    )
    return {name: part.view_as(state[name]) for name, part in zip(state, parts, strict=True)}


def column_major(tensor):
    backwards = list(reversed(range(tensor.dim())))
    return tensor.permute(backwards).contiguous().permute(backwards)


def with_attribute(tensor):
    tensor.note = "kept"
    return tensor


def training_checkpoint(state, key="state_dict"):
    moments = {0: {"step": torch.tensor(1.0), "exp_avg": torch.ones(3, 2)}}
    return {
        "epoch": 2**70,
        "best": torch.tensor(0.9),
        "accuracy": np.float64(0.9),
        "losses": [0.5, np.float32(0.25), np.arange(4.0), 1j, b"\xff" * 300, None, "é" * 2000],
        "optimizer": {"state": moments, "shadow": dict(state), "param_groups": [{"params": [0]}]},
        key: state,
        "scheduler": {"milestones": collections.Counter([3, 6])},
        "args": argparse.Namespace(out=Path("runs"), device=torch.device("cpu"), type=torch.half),
        "callbacks": {"best_k_models": {"epoch=1.ckpt": torch.tensor(0.3)}},
        "history": collections.defaultdict(list, loss=[1.0]),
        "seen": {1, 2, frozenset([3])},
        "random": (torch.get_rng_state(), np.random.RandomState(0).get_state()),
        "version": torch.__version__,
    }


STATES = {
    "plain": lambda state: state,
    "parameters": lambda state: each(torch.nn.Parameter, state),
    "attributes": lambda state: (
        each(with_attribute, state) | {BIAS: with_attribute(torch.nn.Parameter(state[BIAS]))}
    ),
    "F16": lambda state: each(torch.Tensor.half, state),
    "BF16": lambda state: each(torch.Tensor.bfloat16, state),
    "F64": lambda state: each(torch.Tensor.double, state),
    "one storage": in_one_storage,
    "column-major": lambda state: each(column_major, state),
    "every other value": lambda state: each(lambda x: torch.stack([-x, x], -1)[..., 1], state),
    "compiled in parallel": lambda state: renamed("module._orig_mod.{}".format, state),
    "partly parallel": lambda state: renamed(lambda x: x.replace("der.", "der.module."), state),
    "Lightning": lambda state: training_checkpoint(renamed("model.{}".format, state)),
    "model": lambda state: training_checkpoint(state, "model"),
    "nested": lambda state: (3, {"run": {"model_state_dict": state, "same": state}}),
}


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
@pytest.mark.parametrize("name", STATES)
def test_state_dict_is_read_however_it_was_kept(logits, expected, name, zipped):
    content = saved(STATES[name](state_dict()), zipped)
    np.testing.assert_array_equal(logits({"best.pth.tar": content}), expected)


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_later_pickle_protocols_are_read(logits, expected, protocol, zipped):
    content = saved(training_checkpoint(state_dict()), zipped, pickle_protocol=protocol)
    np.testing.assert_array_equal(logits({"last.ckpt": content}), expected)


OTHER_FORMS = {
    "Python 2": python2_form,
    "tar": tar_form,
    "zip64": lambda state: rezipped(saved(state), wide=True),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("form", OTHER_FORMS)
def test_other_forms_are_read_as_pytorch_reads_them(logits, expected, tmp_path, form):
    state = state_dict()
    (tmp_path / "old.pth").write_bytes(content := OTHER_FORMS[form](state))
    torch.testing.assert_close(dict(torch.load(tmp_path / "old.pth", weights_only=False)), state)
    np.testing.assert_array_equal(logits({"old.pth": content}), expected)


def shards(pattern, encode):
    state = state_dict()
    places = {name: pattern.format(f"-0000{i % 3 + 1}-of-00003") for i, name in enumerate(state)}
    files = {
        file: encode({name: state[name] for name in state if places[name] == file})
        for file in sorted(set(places.values()))
    }
    return files | {pattern.format("") + ".index.json": json.dumps({"weight_map": places}).encode()}


def as_safetensors(state, kind="F32"):
    return safetensors_bytes(each(torch.Tensor.numpy, state), kind)


FOLDERS = {
    "safetensors shards": lambda: shards("model{}.safetensors", as_safetensors),
    "pickled shards": lambda: shards("pytorch_model{}.bin", saved),
    "any name": lambda: {"mine.safetensors": as_safetensors(state_dict(), "F64")},
    "content over name": lambda: {"model.safetensors": saved(state_dict())},
    "safetensors first": lambda: {"a.safetensors": as_safetensors(state_dict()), "b.pt": b"?"},
    "trainer's folder": lambda: {"pytorch_model.bin": saved(state_dict()), "optimizer.pt": b"?"},
}


@pytest.mark.parametrize("name", FOLDERS)
def test_weights_are_found_among_a_folders_files(logits, expected, name):
    np.testing.assert_array_equal(logits(FOLDERS[name]()), expected)


def test_safetensors_whose_length_starts_like_a_pickle_is_read(logits, expected):
    content = safetensors_bytes(MODEL.tensors)
    end = 8 + int.from_bytes(content[:8], "little")
    padded = b"\x80\x02\x01".ljust(8, b"\0") + content[8:end].ljust(0x010280) + content[end:]
    np.testing.assert_array_equal(logits({"model.safetensors": padded}), expected)


@pytest.mark.parametrize("form", ["zip", "legacy", "protocol 4", "bare pickle"])
def test_code_is_refused_by_name_and_not_run(logits, tmp_path, form):
    value = {"state_dict": state_dict(), "extra": Reduced(os.mkdir, (str(tmp_path / "ran"),))}
    content = {
        "zip": lambda: saved(value),
        "legacy": lambda: saved(value, False),
        "protocol 4": lambda: saved(value, pickle_protocol=4),
        "bare pickle": lambda: pickle.dumps(value["extra"]),
    }[form]()
    message = refusal(logits, {"net.pt": content})
    assert 'net.pt: It holds code, which Likeness never runs: it names "posix.mkdir"' in message
    assert not (tmp_path / "ran").exists()


def torchscript():
    torch.jit.save(torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)), file := io.BytesIO())
    return file.getvalue()


def with_pickle(program):
    return rezipped(saved({}), {"data.pkl": b"\x80\x02" + program + b"."})


def placed(**place):
    state = state_dict()
    return saved(state | {MATRIX: misplaced(state[MATRIX], **place)})


def nested_zip():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("net.pt", saved({}))
    return file.getvalue()


OUTSIDE = f'"{MATRIX}" does not lie within its storage'
BAD_FILES = {
    "module": ('names "torch.nn.modules.linear.Linear"', lambda: saved(torch.nn.Linear(2, 2))),
    "old module": ("model.state_dict()", lambda: saved(torch.nn.Linear(2, 2), False)),
    "TorchScript": ("is a TorchScript archive", torchscript),
    "sparse": ("sparse, quantised", lambda: saved({"a.weight": torch.eye(2).to_sparse()})),
    "negated": ("negated view", lambda: saved({"a.weight": torch.ones(2)._neg_view()})),
    "integers": ('type "I64"', lambda: saved(each(torch.Tensor.long, state_dict()))),
    "two networks": (
        'several state dicts: "model" and "ema/shadow"',
        lambda: saved({"model": state_dict(), "ema": {"shadow": state_dict()}}),
    ),
    "two wrappers": (
        f'holds "{BIAS}" twice',
        lambda: saved(state_dict() | {f"module.{BIAS}": torch.ones(24)}),
    ),
    "features": ("holds no state dict", lambda: saved(torch.ones(3, 3))),
    "arrays": ("not one that torch.save wrote", lambda: pickle.dumps(MODEL.tensors)),
    "empty": ("It is empty", lambda: b""),
    "pointer": ("git lfs pull", lambda: b"version https://git-lfs.github.com/spec/v1\noid"),
    "page": ("It is a web page", lambda: b"\n<!DOCTYPE html><title>Quota exceeded</title>"),
    "gzip": ("gzip. Unpack it", lambda: gzip.compress(saved({}))),
    "zipped": ("Unpack it", nested_zip),
    "zeros": ("neither a safetensors file nor", lambda: bytes(1000)),
    "big-endian": ("big-endian", lambda: rezipped(saved(state_dict()), {"byteorder": b"big"})),
    "lost storage": ('/3" is missing', lambda: rezipped(saved(state_dict()), {"data/3": None})),
    "short storage": ("not lie within", lambda: rezipped(saved(state_dict()), {"data/3": b"1234"})),
    "zip bomb": (
        "compressed again",
        lambda: rezipped(saved({}), {"data.pkl": bytes(10**7)}, zipfile.ZIP_DEFLATED),
    ),
    "late start": (OUTSIDE, lambda: placed(start=1)),
    "negative start": (OUTSIDE, lambda: placed(start=-1)),
    "long stride": (OUTSIDE, lambda: placed(strides=(25, 1))),
    "negative stride": (OUTSIDE, lambda: placed(start=144, strides=(-24, 1))),
    "overflowing stride": (OUTSIDE, lambda: placed(shape=(5, 24), strides=(2**62, 1))),
    "huge shape": (OUTSIDE, lambda: placed(shape=(2**40, 2**40))),
    "thin slice": (
        "thin slice",
        lambda: saved(state_dict() | {BIAS: torch.ones(24, 20_000)[:, 0]}),
    ),
    "deep nesting": ("no state dict", lambda: with_pickle(b")" + b"\x85" * 500_000)),
    "doubling": ("no state dict", lambda: with_pickle(b")q\0" + b"h\0\x86q\0" * 200)),
    "cycle": ("no state dict", lambda: with_pickle(b"}q\0K\1h\0s")),
    "far memo": ("far more objects", lambda: with_pickle(b")r\xff\xff\xff\xff")),
    "many objects": ("far more objects", lambda: with_pickle(b"]" * 1_100_000)),
    "many copies": (
        "far more objects",
        lambda: with_pickle(b"ctorch\nSize\nq\0(" + b"N" * 10**5 + b"tq\1" + b"h\0h\1R" * 10**4),
    ),
    "huge text": ("truncated", lambda: with_pickle(b"\x8d" + b"\xff" * 8)),
    "unknown memo": ("pickle makes no sense", lambda: with_pickle(b"h\7")),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_is_refused_with_its_name_and_the_cause(logits, name):
    words, make = BAD_FILES[name]
    message = refusal(logits, {"net.pt": make()})
    assert "net.pt: " in message and words in message


def test_size_that_only_a_view_states_is_held_to_the_memory_budget(logits):
    with pytest.raises(JobError, match="of memory, and the budget is"):
        logits({"net.pt": placed(shape=(2**40, 24), strides=(0, 1))})


def test_missing_tensors_are_counted_beside_what_the_file_has(logits):
    state = state_dict()
    other = renamed(lambda name: name.replace("encoder.layer.2", "blocks.2"), state)
    message = refusal(logits, {"net.pt": saved(other)})
    assert 'net.pt: The tensor "encoder.layer.2.attention.attention.key.bias" is missing' in message
    assert f"(16 of the {len(state)} that the network needs)" in message
    assert 'The file has instead "blocks.2.attention.attention.key.bias"' in message


def test_network_within_a_larger_one_is_pointed_out(logits):
    message = refusal(logits, {"net.pt": saved(renamed("backbone.{}".format, state_dict()))})
    assert 'save the state dict of the module "backbone" alone' in message


FIRST, SECOND = (f"model-0000{number}-of-00003.safetensors" for number in (1, 2))
LIST = "model.safetensors.index.json"
BAD_SHARDS = {
    f"It has no {SECOND}": lambda files: files.pop(SECOND),
    f"{SECOND}: It is truncated": lambda files: files.update({SECOND: files[SECOND][:-1]}),
    f"is in {FIRST} too": lambda files: files.update({SECOND: files[FIRST]}),
    f"though {LIST} lists it": lambda files: files.update({SECOND: safetensors_bytes({})}),
    'has no "weight_map"': lambda files: files.update({LIST: files[LIST][:-9]}),
    "several sets of weights": lambda files: files.pop(LIST),
}


@pytest.mark.parametrize("words", BAD_SHARDS)
def test_incomplete_shards_are_refused(logits, words):
    files = shards("model{}.safetensors", as_safetensors)
    BAD_SHARDS[words](files)
    assert words in refusal(logits, files)


FORMS = OTHER_FORMS | {"zip": saved, "legacy": lambda state: saved(state, False)}


@pytest.mark.parametrize("form", FORMS)
def test_file_that_is_cut_anywhere_is_called_truncated(logits, form):
    content = FORMS[form](state_dict())
    end = len(content.rstrip(b"\0")) if form == "tar" else len(content)  # A tar file is padded.
    for size in [end - 1, *np.geomspace(300, end - 2, 6).astype(int)]:
        assert "net.pt: It is truncated" in refusal(logits, {"net.pt": content[:size]}), size


@pytest.mark.parametrize("form", FORMS)
def test_mutated_file_is_read_or_is_the_callers_fault(logits, form):
    rng = np.random.default_rng(8)
    content = np.frombuffer(FORMS[form](state_dict()), np.uint8)
    refused = 0
    for _ in range(20):
        mutated = content.copy()
        # Pickles and directories lie at the two ends.
        mutated[rng.integers(-8000, 8000, 2)] = rng.integers(0, 256, 2)
        try:
            assert np.isfinite(logits({"net.pt": mutated.tobytes()})).all()
        except JobError as error:
            assert error.code == grpc.StatusCode.INVALID_ARGUMENT, error
            refused += 1
    assert refused > 0
