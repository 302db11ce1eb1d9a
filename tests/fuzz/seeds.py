"""The fuzzer's first inputs: what the tests import, and small files from the tests' writers."""

import collections
import hashlib
import io
import json
import os
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.server import BIN, ROOT, Client, message_class

FOLDER = ROOT / "build/fuzz"
SEEDS = FOLDER / "seeds"
MOST_BYTES = 16_000
IMPORTING_TESTS = ["formats_*", "eeg_reader_*", "import_*", "arrangements", "latent_files"]
# By the first that any of its files has. The rest are text.
TARGET_OF_ENDING = {
    (".fif", ".fif.gz"): "fif",
    (".edf", ".bdf"): "edf",
    (".vhdr", ".ahdr"): "brainvision",
    (".set",): "eeglab",
    (".pt", ".pth"): "torch",
    (".mat", ".npz", ".h5", ".hdf5", ".xlsx"): "records",
    (".npy",): "npy",
}

seeds = collections.defaultdict(set)


def add(target, head=b"", files=None):
    """Lays them out as Case in case.h reads them."""
    parts = [head]
    for path, content in (files or {}).items():
        parts += [f"\n--file {path}\n", content]
    seed = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    if len(seed) <= MOST_BYTES:
        seeds[target].add(seed)


def with_records(path, content):
    """A file for likeness-parse becomes its signature and what that makes of it. See child.cc."""
    jobs = {".set": "eeglab", ".mat": "matlab", ".npz": "npz", ".xlsx": "xlsx"}
    job = (jobs | {".h5": "hdf5", ".hdf5": "hdf5"}).get(Path(path).suffix)
    if job is None:
        return content
    with tempfile.NamedTemporaryFile() as file, tempfile.TemporaryFile() as records:
        Path(file.name).write_bytes(content)
        command = [BIN / "likeness-parse", job, "10000000", "1", str(os.getpid())]
        if subprocess.run(command, stdin=file, stdout=records, stderr=records).returncode != 0:
            return content[:128]
        if job == "xlsx":
            with zipfile.ZipFile(io.BytesIO(content)) as book:
                parts = [name for name in book.namelist() if re.match("_rels|xl/(?!theme)", name)]
                add("xlsx", files={name: book.read(name) for name in parts})
        elif content[125:128] == b"\1IM":
            add("matlab", content)
        records.seek(0)
        kept = content if job == "eeglab" and content[125] == 1 else content[:128]
        return kept + b"\n--records\n" + records.read()


def add_import(request, files):
    kinds = [
        name for ends, name in TARGET_OF_ENDING.items() if any(p.endswith(ends) for p in files)
    ]
    if not kinds and request.content == type(request)(content="CONTENT_ARRANGEMENTS").content:
        kinds = ["arrangements"]
    files = {path: with_records(path, content) for path, content in files.items()}
    add(f"import-{[*kinds, 'text'][0]}", request.SerializeToString(), files)


class ImportRecorder:
    """A plugin of pytest."""

    def __init__(self):
        self.chunks = {}
        self.imports = []

    @pytest.fixture(scope="session", autouse=True)
    def _recording(self):
        plain_upload, plain_call = Client.upload, Client.call

        def upload(client, content):
            chunks = plain_upload(client, content)
            if 0 < len(content) < 4 * MOST_BYTES:
                self.chunks[chunks[0].digest] = content
            return chunks

        def call(client, method, stream=None, /, **fields):
            if method == "Import":
                self.imports.append(message_class("ImportRequest")(**fields))
            return plain_call(client, method, stream, **fields)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Client, "upload", upload)
            patch.setattr(Client, "call", call)
            yield


def add_imports():
    recorder = ImportRecorder()
    tests = [path for name in IMPORTING_TESTS for path in ROOT.glob(f"tests/e2e/test_{name}.py")]
    pytest.main(["-q", *map(str, tests)], plugins=[recorder])
    for request in recorder.imports:
        digests = {file.path: file.chunks[0].digest for file in request.files if file.chunks}
        if digests and all(digest in recorder.chunks for digest in digests.values()):
            request.ClearField("files")
            add_import(request, {path: recorder.chunks[each] for path, each in digests.items()})


def add_weights():
    import torch

    from tests.e2e import torch_files as write
    from tests.e2e.tiny_models import safetensors_bytes

    state = {"a.weight": torch.ones(3, 2).t(), "a.bias": torch.nn.Parameter(torch.ones(2).half())}
    floats = {name: tensor.detach().float() for name, tensor in state.items()}
    nested = {"opts": {"rate": np.float32(1)}, "state_dict": state, "latent_avg": torch.ones(2)}
    shard = safetensors_bytes({"module.a": np.ones((2, 3)), "b": np.ones(0)})
    for content in [
        *(write.saved(each, zipped) for each in (state, nested) for zipped in (True, False)),
        write.saved(state, zipped=False, pickle_protocol=4),
        write.rezipped(write.saved(state), wide=True),
        write.python2_form(floats),
        write.tar_form(floats),
        shard,
    ]:
        add("weights", files={"w": content})
    listing = json.dumps({"weight_map": {"b": "1", "a.bias": "2"}})
    add("weights", files={"w.index.json": listing, "1": shard, "2": write.saved(state, False)})


def add_configs():
    from tests.e2e import tiny_models, tiny_text_models

    models = [tiny_models.TinyResNet(), *map(tiny_models.TinyTransformer, ["vit", "dinov2"])]
    for name in ["Bert", "Mpnet", "Distilbert", "Gpt2", "GptNeo", "Clip", "OpenClip"]:
        models.append(getattr(tiny_text_models, name)())
    for model in models:
        with tempfile.TemporaryDirectory() as parent:
            folder = Path(parent) / "model"
            model.save(folder)
            files = {path.name: path.read_bytes() for path in sorted(folder.glob("*.json"))}
        add("config", files=files)
        request = message_class("ImportRequest")(content="CONTENT_MODEL").SerializeToString()
        card = {"README.md": "---\nlicense: mit\n---\n", "model.safetensors": "x"}
        add(
            "import-model", request, {"config.json": "{}"} | files | card | {"tokenizer.json": "{}"}
        )


def add_tokenizers():
    from tests.e2e.test_tokenizer import bert, clip, gpt2

    text = "[CLS] The dog's  unaffable aaaa <mask> 你 İ é\u0301 ㈱ 12 <|endoftext|>\t"
    for file in bert(), gpt2(), clip():
        model = file["model"]
        rare = [piece for piece in model["vocab"] if not re.search("[thedogaĠ你[]", piece)]
        model["vocab"] = {piece: id for piece, id in model["vocab"].items() if piece not in rare}
        add("tokenizer", json.dumps(file, ensure_ascii=False), {"": text})


def add_onnx():
    from tests.e2e.tiny_onnx import field, graph, model, node, port, tensor

    branch = field(6, graph([node("Relu", "x", "z")]))
    sparse = field(22, field(1, tensor("s", np.float32([1]))) + field(3, 4, 4))
    nodes = [node("If", "c", "y", then_branch=branch), node("Constant", "", "k", value=sparse)]
    add("onnx", model(graph(nodes, [port("x", ["n", 3])], [port("y")], c=np.bool_([True]))))


def add_texts():
    from tests.e2e.test_study_files import MISTAKES

    for study in ROOT.glob("examples/*/study.yaml"):
        add("study", study.read_text())
    for page in ROOT.glob("docs/**/*.md"):
        for block in re.findall("```yaml\n(.*?)```", page.read_text(), re.DOTALL):
            add("study", block)
    for study, *_ in MISTAKES.values():
        add("study", study[:1000])
    for words in [
        "projects/lab/arrays/faces@2\nface2\nFace10",
        "sub-01/eeg/sub-01_task-a_split-02_eeg.fif\ntask-a_events.tsv\nsub-01/sub-01_events.tsv",
        "S*5\nStimulus/S  5\n5.0",
        "eeg=100uV,Fz=2e3fT/cm\nFz\nMEG1",
        "sub-02:T7,T8\nsub-01\nsub-02",
        "block!=1,2\n1.0\n3",
        "rt<=3000\n10\nnan",
    ]:
        add("words", words)


def write_seeds():
    for add_some in add_imports, add_weights, add_configs, add_tokenizers, add_onnx, add_texts:
        add_some()
    for target, inputs in seeds.items():
        (SEEDS / target).mkdir(parents=True)
        for seed in inputs:
            (SEEDS / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
