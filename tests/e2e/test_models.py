"""`likeness models`, on a server that may not reach the hub."""

import json
import os
import re
import shlex

import numpy as np
import pytest
import torch
from PIL import Image

from tests.e2e.tiny_models import DEVIATION, MEAN, TinyTransformer
from tests.support.embedding import embed, relative_error, save_photos
from tests.support.server import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offline")
    with Server(folder / "home", HF_HUB_OFFLINE=1, HF_HUB_CACHE=folder / "hub") as running:
        yield running


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    # Their margins are odd, where torchvision's crop and that of transformers part.
    sizes = [(61, 40), (40, 54), (47, 40)]
    return save_photos(tmp_path_factory.mktemp("photos"), sizes, np.random.default_rng(2))


@pytest.fixture(scope="module")
def resnet18():
    """A state dict with torchvision's names."""
    torch.manual_seed(0)
    state = {"fc.weight": torch.randn(5, 512), "fc.bias": torch.randn(5)}

    def unit(convolution, norm, shape):
        state[f"{convolution}.weight"] = torch.randn(shape).half() * np.prod(shape[1:]) ** -0.5
        for name in ("weight", "bias", "running_mean", "running_var"):
            state[f"{norm}.{name}"] = torch.rand(shape[0]) + 0.5 * (name[-1] in "tr")

    unit("conv1", "bn1", (64, 3, 7, 7))
    inputs = 64
    for stage, width in enumerate([64, 128, 256, 512], 1):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            unit(f"{block}.conv1", f"{block}.bn1", (width, inputs, 3, 3))
            unit(f"{block}.conv2", f"{block}.bn2", (width, width, 3, 3))
            if inputs != width:
                unit(f"{block}.downsample.0", f"{block}.downsample.1", (width, inputs, 1, 1))
            inputs = width
    return state


def listed(server):
    return {row["name"]: row for row in json.loads(server.cli("models", "ls", "--json").stdout)}


def layers(server, model):
    return json.loads(server.cli("models", "ls", model, "--json").stdout)["outputs"][0]["rows"]


def test_layers_are_one_table_that_has_the_size_of_images(server):
    (output,) = json.loads(server.cli("layers", "alexnet", "--json").stdout)["outputs"]
    assert {row["image_size"] for row in output["rows"]} == {256}  # As torchvision resizes.


def test_list_tells_where_each_aliases_weights_are(server):
    models = listed(server)
    assert models["minilm"] | {"layers": ""} == {
        "name": "minilm",
        "kind": "texts",
        "weights": "on-hub",
        "source": "sentence-transformers/all-MiniLM-L6-v2",
        "licence": "apache-2.0",
        "layers": "",
        "advice": "",
    }
    assert models["clip"]["kind"] == "images, texts"
    assert models["pixels"]["weights"] == "not-needed"
    assert all(row["layers"] and row["kind"] != "unknown" for row in models.values())
    assert re.search(
        r"vgg16 +images +on-hub +timm/\S+ +bsd-3-clause", server.cli("models", "ls").stdout
    )


@pytest.mark.parametrize("alias", ["alexnet", "vgg-face", "vggface2", "resmem", "mtcnn"])
def test_alias_without_weights_says_how_to_add_them(server, photos, alias):
    row = listed(server)[alias]
    assert row["weights"] == "to-add" and f"--architecture {alias} --name {alias}" in row["advice"]
    assert row["advice"] in server.cli("models", "pull", alias, status=2).stderr
    embedding = server.cli("embed", photos[0].parent, "--model", alias, status=2)
    assert row["advice"] in embedding.stderr


def test_layers_of_an_architecture_need_no_weights(server):
    """The units are those of torchvision's VGG-16."""
    units = {row["layer"]: row["units"] for row in layers(server, "vgg16")}
    assert (units["conv1_2"], units["conv5_3"], units["fc7"]) == (64 * 112 * 112, 25088, 4096)
    assert {"layer": "pool", "units": 2048, "kept": "by default"}.items() <= next(
        row for row in layers(server, "resnet101") if row["layer"] == "pool"
    ).items()


def test_folder_is_added_with_its_cards_licence_and_its_layers_are_those_embedded(
    server, photos, tmp_path
):
    folder = TinyTransformer().save(tmp_path / "tiny")
    (folder / "README.md").write_text("---\r\nlicense: other\r\nlicense_name: lab-only\r\n---\r\n")
    (folder / "pytorch_model.bin").write_text("never read")
    assert (
        '"pytorch_model.bin" stayed behind'
        in server.cli("models", "add", folder, "--name", "tiny").stderr
    )
    row = listed(server)["tiny"]
    assert [row[key] for key in ("weights", "licence", "kind")] == ["stored", "lab-only", "images"]
    units = {row["layer"]: row["units"] for row in layers(server, "tiny")}
    features = embed(server, photos, "tiny", layers=list(units))
    assert {layer: values.shape[1] for layer, values in features.items()} == units


def test_own_preprocessing_is_torchvisions(server, photos, tmp_path):
    model = TinyTransformer()
    side = model.resize(Image.open(photos[0])).width

    def resize_and_crop(image):
        """As Resize(side + 4) and CenterCrop(side) in torchvision.transforms.functional."""
        size = [int((side + 4) * each / min(image.size)) for each in image.size]
        left, top = (round((each - side) / 2) for each in size)
        return image.resize(size, Image.BILINEAR).crop((left, top, left + side, top + side))

    model.resize, model.processor = resize_and_crop, {}
    command = ["models", "add", model.save(tmp_path / "own"), "--name", "own", "--size", side]
    assert "needs all of" in server.cli(*command, status=2).stderr
    assert "Divide levels" in server.cli(*command, "--mean", 128, "--std", 1, status=2).stderr
    mean, deviation = (",".join(map(str, numbers)) for numbers in (MEAN, DEVIATION))
    server.cli(*command, "--resize", side + 4, "--mean", mean, "--std", deviation)
    expected = model.features([Image.open(path) for path in photos])["cls"]
    assert relative_error(embed(server, photos, "own")[""], expected) < 1e-4


def test_added_weights_take_an_aliases_place_and_survive_an_export(
    server, photos, resnet18, tmp_path
):
    torch.save(resnet18, tmp_path / "net.pth")
    command = ["models", "add", tmp_path / "net.pth", "--name", "resnet18"]
    assert "--architecture" in server.cli(*command, status=2).stderr
    assert (
        'Did you mean "resnet18"'
        in server.cli(*command, "--architecture", "resnet-18", status=2).stderr
    )
    own = shlex.split("--licence 'CC BY 4.0' --size 32 --mean 0.5 --std 0.25")
    server.cli(*command, "--architecture", "resnet18", *own)
    features = embed(server, photos, "resnet18", layers=["logits"])[""]
    assert features.shape == (3, 5)

    server.cli("export", "resnet18", "--out", tmp_path / "exported")
    assert (tmp_path / "exported/net.pth").read_bytes() == (tmp_path / "net.pth").read_bytes()
    server.cli("models", "add", tmp_path / "exported", "--name", "copy")
    models = listed(server)
    assert models["copy"] | {"name": "resnet18"} == models["resnet18"]
    assert (models["copy"]["source"], models["copy"]["licence"]) == ("net.pth", "CC BY 4.0")
    np.testing.assert_array_equal(embed(server, photos, "copy", layers=["logits"])[""], features)


def test_lost_head_is_told_and_half_a_head_is_refused(server, resnet18, tmp_path):
    command = ["models", "add", tmp_path / "net.pth", "--architecture", "resnet18", "--name", "cut"]
    state = {name: resnet18[name] for name in resnet18 if name != "fc.weight"}
    torch.save(state, tmp_path / "net.pth")
    assert '"fc.weight" is missing' in server.cli(*command, status=2).stderr
    del state["fc.bias"]
    torch.save(state, tmp_path / "net.pth")
    assert 'no classifier, so it has no layer "logits"' in server.cli(*command).stdout


def test_names_from_caffe_do_not_get_torchvisions_preprocessing(server, tmp_path):
    shapes = {"conv1": (64, 3), "conv2": (128, 64), "conv3": (256, 128), "conv4": (512, 256)}
    shapes = {f"{name}_1": (*shape, 3, 3) for name, shape in shapes.items()}
    shapes |= {"conv3_2": (256, 256, 3, 3), "fc6": (4096, 25088), "fc7": (4096, 4096)}
    shapes |= {name: (512, 512, 3, 3) for name in ("conv4_2", "conv5_1", "conv5_2")}
    state = {f"{name}.weight": torch.zeros(1).expand(shape) for name, shape in shapes.items()}
    state |= {f"{name}.bias": torch.zeros(shape[0]) for name, shape in shapes.items()}
    torch.save(state, tmp_path / "dag.pth")
    command = ["models", "add", tmp_path / "dag.pth", "--architecture", "vgg11", "--name", "dag"]
    assert "conversion from Caffe" in server.cli(*command, status=2).stderr
    assert "dag" not in listed(server)
    server.cli(*command, "--size", 224, "--mean", 0.5, "--std", 0.004)


def test_bad_checkpoint_is_refused_and_gets_no_name(server, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    model = TinyTransformer()
    folder = model.save(tmp_path / "bad")
    (folder / "model.safetensors").unlink()
    state = {name: torch.tensor(values).float() for name, values in model.tensors.items()}
    last = list(state)[-1]
    cases = {
        "truncated": state,
        "has the shape": state | {last: torch.zeros(3, 3)},
        "is missing": {name: state[name] for name in state if name != last},
        "mkdir": state | {"extra": Code()},
    }
    path = folder / "pytorch_model.bin"
    for words, content in cases.items():
        torch.save(content, path)
        if words == "truncated":
            path.write_bytes(path.read_bytes()[:-500])
        assert words in server.cli("models", "add", folder, "--name", "bad", status=2).stderr
    assert "bad" not in listed(server) and not (tmp_path / "ran").exists()


def test_folder_of_several_checkpoints_is_not_guessed_at(server, tmp_path):
    for name in ("epoch1.pth", "epoch2.pt"):
        (tmp_path / name).write_text("weights")
    refused = server.cli("models", "add", tmp_path, "--name", "x", status=2).stderr
    assert '"epoch1.pth" and "epoch2.pt"' in refused


def test_study_adds_a_model_and_embeds_with_it(server, photos, tmp_path):
    TinyTransformer().save(tmp_path / "net")
    (tmp_path / "photos").symlink_to(photos[0].parent)
    (tmp_path / "study.yaml").write_text(
        "steps:\n"
        "  ours: {add: {model: net, licence: mit, name: from-study}}\n"
        "  same: {pull: {model: ours}}\n"
        "  features: {embed: {stimuli: photos, model: same, name: study-features}}\n"
    )
    server.cli("run", tmp_path / "study.yaml", "--out", tmp_path / "report")
    assert listed(server)["from-study"]["licence"] == "mit"
    stored = server.read_array(server.call("GetItem", name="study-features"))
    np.testing.assert_array_equal(stored, embed(server, photos, tmp_path / "net")[""])


def test_pages_hold_each_model_once(server):
    for name in ("page-a", "page-b", "page-c"):
        server.call("CreateItem", name=name, data={"value": {"model": {"source": name}}})
    names, token = [], ""
    while token or not names:
        page = server.call("ListModels", page_size=2, page_token=token)
        names, token = names + [model.name for model in page.models], page.next_page_token
    assert names == list(listed(server))
    for name in ("page-a", "page-b", "page-c"):
        assert name in names
        server.call("DeleteItem", name=name)
