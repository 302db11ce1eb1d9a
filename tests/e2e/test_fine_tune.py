"""Fine-tuning, against the same steps in PyTorch on networks that are written out here."""

import json
import re
import shutil

import grpc
import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

from tests.e2e.tiny_models import DEVIATION, MEAN, TinyResNet, TinyTransformer
from tests.support.embedding import model_input, save_photos
from tests.support.faces import add_mtcnn, draw_faces
from tests.support.jobs import digests, metadata, under_way, until_idle
from tests.support.refusals import refused
from tests.support.server import JobError, Server, columns, until
from tests.support.training import LABELS, assert_trains_as_pytorch, fine_tune, images, save_classes


def linear(w, name, x):
    return functional.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])


def resnet(w, x, _):
    def unit(name, x, stride=1):
        kernel = w[f"resnet.{name}.convolution.weight"]
        x = functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(w[f"resnet.{name}.normalization.{p}"] for p in parts))

    x = functional.max_pool2d(unit("embedder.embedder", x, 2).relu(), 3, 2, 1)
    for stage, block in [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)]:
        name, stride = f"encoder.stages.{stage}.layers.{block}", 2 if stage and not block else 1
        y = unit(f"{name}.layer.1", unit(f"{name}.layer.0", x).relu(), stride).relu()
        x = (
            unit(f"{name}.layer.2", y) + (x if block else unit(f"{name}.shortcut", x, stride))
        ).relu()
    return linear(w, "classifier.1", x.mean((2, 3)))


def transformer(w, x, _):
    def norm(name, x):
        return functional.layer_norm(x, [24], w[f"{name}.weight"], w[f"{name}.bias"], 1e-3)

    dinov2 = "encoder.layer.0.norm1.weight" in w
    patches = "embeddings.patch_embeddings.projection"
    x = functional.conv2d(x, w[f"{patches}.weight"], w[f"{patches}.bias"], 8)
    first, grid = w["embeddings.position_embeddings"].tensor_split([1], 1)
    grid = grid.mT.unflatten(2, (7, 7) if dinov2 else (4, 4))
    x = (x + functional.interpolate(grid, (4, 4), mode="bicubic")).flatten(2).mT
    x = torch.cat([(w["embeddings.cls_token"] + first).expand(len(x), 1, 24), x], 1)
    parts = ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense")
    for block in (f"encoder.layer.{index}." for index in range(3)):
        before, after, expand, contract = (
            block + part for part in (("norm1", "norm2", "mlp.fc1", "mlp.fc2") if dinov2 else parts)
        )
        q, k, v = (
            linear(w, f"{block}attention.attention.{part}", norm(before, x)).unflatten(2, (2, 12))
            for part in ("query", "key", "value")
        )
        scores = (torch.einsum("nqhc,nkhc->nhqk", q, k) / 12**0.5).softmax(-1)
        y = torch.einsum("nhqk,nkhc->nqhc", scores, v).flatten(2)
        y = linear(w, f"{block}attention.output.dense", y)
        x = x + y * w.get(f"{block}layer_scale1.lambda1", 1)
        y = linear(w, contract, functional.gelu(linear(w, expand, norm(after, x))))
        x = x + y * w.get(f"{block}layer_scale2.lambda1", 1)
    x = norm("layernorm", x)
    return linear(w, "classifier", torch.cat([x[:, 0], x[:, 1:].mean(1)], 1) if dinov2 else x[:, 0])


def vgg11(w, x, drop):
    for module in (0, 3, 6, 8, 11, 13, 16, 18):
        kernel, bias = w[f"features.{module}.weight"], w[f"features.{module}.bias"]
        x = functional.conv2d(x, kernel, bias, 1, 1).relu()
        x = x if module in (6, 11, 16) else functional.max_pool2d(x, 2)
    x = drop(linear(w, "classifier.0", x.flatten(1)).relu(), 0)
    return linear(w, "classifier.6", drop(linear(w, "classifier.3", x).relu(), 1))


class SmallVgg:
    """A configuration without weights, for images of 32 pixels."""

    def resize(self, image):
        return image.resize((32, 32), Image.BILINEAR)

    def save(self, folder):
        transform = {"input_size": [3, 32, 32], "interpolation": "bilinear", "crop_pct": 1}
        transform |= {"crop_mode": "squash", "mean": MEAN, "std": DEVIATION}
        folder.mkdir()
        config = {"architecture": "vgg11", "pretrained_cfg": transform}
        (folder / "config.json").write_text(json.dumps(config))
        return folder


MODELS = {
    "resnet": (TinyResNet, resnet),
    "vit": (TinyTransformer, transformer),
    "dinov2": (lambda: TinyTransformer("dinov2"), transformer),
    "vgg": (SmallVgg, vgg11),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    return folder, save_classes(folder, 3, 4, np.random.default_rng(1))


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return TinyTransformer().save(tmp_path_factory.mktemp("vit"))


def refusal(*arguments, **fields):
    return refused(fine_tune, *arguments, **fields)


@pytest.mark.parametrize(
    ("name", "train_from", "trained_names", "options"),
    [
        ("resnet", "all", "", {"batch_size": 5, "learning_rate": 1e-5}),
        ("resnet", "stage3", "stages.2|classifier", {"weight_decay": 0.5}),
        ("resnet", "head", "classifier", {"seed": 3}),
        ("vit", "all", "", {"batch_size": 9}),
        ("vit", "block3", r"layer\.2|^layernorm|classifier", {"batch_size": 1}),
        ("dinov2", "all", "", {}),
        ("dinov2", "head", "classifier", {}),
        ("vgg", "fc6", "classifier", {"untrained": True, "batch_size": 5, "learning_rate": 1e-5}),
    ],
)
def test_losses_and_weights_match_pytorch(
    server, photos, tmp_path, name, train_from, trained_names, options
):
    folder, paths = photos
    model, forward = MODELS[name][0](), MODELS[name][1]
    recipe = {"epochs": 2, "batch_size": 4, "learning_rate": 1e-3} | options
    result, outputs = fine_tune(
        server, folder, model.save(tmp_path / "m"), train_from=train_from, keep_epochs=[0], **recipe
    )
    levels = np.stack([model.resize(Image.open(path)) for path in paths])
    pixels = torch.tensor((levels / 255 - MEAN) / DEVIATION).float().permute(0, 3, 1, 2)
    start, validation = assert_trains_as_pytorch(
        server, outputs, forward, trained_names, pixels, recipe
    )
    for each, before in getattr(model, "tensors", {}).items():
        assert "classifier" in each or np.array_equal(before, start[each]), each

    assert ("Dropout" in result.methods) == (name == "vgg")
    assert ("running statistics" in result.methods) == (name == "resnet")

    # The stored model, on the tuned path, is the one that was validated.
    stored = server.run(
        "Embed",
        stimuli=images(server, folder),
        model={"digest": outputs[""].digest},
        layers=["fc8" if name == "vgg" else "logits"],
    )
    assert ("randomly initialised" in stored.methods) == ("untrained" in options)
    logits = torch.tensor(server.read_array(stored.outputs[0])[validation])
    loss = functional.cross_entropy(logits, LABELS[validation]).item()
    assert loss == pytest.approx(columns(outputs["loss"])["loss"][-1], rel=1e-3)
    predicted = [f"c{label:02}" for label in logits.argmax(1)]
    assert columns(outputs["validation"])["predicted"] == predicted
    right = (logits.argmax(1) == LABELS[validation]).double().mean().item()
    assert columns(outputs["accuracy"])["accuracy"][-1] == pytest.approx(right)


def test_threads_and_shards_change_no_bit(photos, tmp_path):
    model, results = TinyResNet().save(tmp_path / "model"), []
    for threads, seconds in [(1, 60), (3, 0.001)]:
        settings = {"LIKENESS_THREADS": threads, "LIKENESS_SHARD_TIME": seconds}
        with Server(tmp_path / str(threads), **settings) as server:
            result, _ = fine_tune(server, photos[0], model, train_from="block2", epochs=2)
            results.append(digests(result))
    assert results[0] == results[1]


def test_a_killed_training_goes_on_from_its_saved_state_to_the_same_bits(photos, vit, tmp_path):
    recipe = {"train_from": "block2", "epochs": 200, "keep_epochs": [0, 1, 199]}
    settings = {"LIKENESS_SHARD_TIME": 0.001, "LIKENESS_THREADS": 1, "LIKENESS_LOG_LEVEL": "info"}
    with Server(tmp_path / "whole", LIKENESS_THREADS=1) as whole:
        expected = digests(fine_tune(whole, photos[0], vit, **recipe)[0])
    with Server(tmp_path / "cut", **settings) as cut, (tmp_path / "log").open("w") as log:
        cut.stop()
        cut.start(stderr=log)
        fine_tune(cut, photos[0], vit, train_from="block2", epochs=1)  # A first start is slow.
        given = {"stimuli": images(cut, photos[0]), "model": model_input(cut, vit)}
        job = cut.call("FineTune", **given, **recipe)
        until(lambda: '"saved"' in (tmp_path / "log").read_text())
        cut.kill()
        cut.start(stderr=log)
        stages = []
        until(lambda: stages.append(metadata(cut, job).progress.stage) or "Epoch" in stages[-1])
        assert int(stages[-1].split()[1]) > 1
        assert digests(cut.wait(job)) == expected


def test_command_line_stores_and_writes_a_model_that_has_learned(server, photos, vit, tmp_path):
    out = tmp_path / "tuned"
    arguments = ["--train-from", "all", "--learning-rate", 0.003, "--epochs", 15, "--keep-epoch", 2]
    done = server.cli(
        "models", "fine-tune", photos[0], "--model", vit, *arguments, "--name", "t", "--out", out
    )
    assert "3 of 3 validation images" in " ".join(done.stdout.split())
    assert json.loads((out / "config.json").read_text())["id2label"]["2"] == "c02"
    assert (tmp_path / "tuned.classes.csv").read_text().splitlines()[1] == "0,c00,3,1"
    logits = {}
    for model in ("t", out, "t.epoch2", tmp_path / "tuned.epoch2"):
        file = tmp_path / "logits.npy"
        server.cli("embed", photos[0], "--model", model, "--layer", "logits", "--out", file)
        logits[model] = np.load(file)
    assert logits["t"].argmax(1).tolist() == LABELS.tolist()
    assert np.array_equal(logits["t"], logits[out])
    assert np.array_equal(logits["t.epoch2"], logits[tmp_path / "tuned.epoch2"])
    assert not np.array_equal(logits["t"], logits["t.epoch2"])
    again, outputs = fine_tune(server, photos[0], "t", keep_head=True, epochs=1, learning_rate=1e-9)
    assert columns(outputs["accuracy"])["accuracy"] == [1, 1]
    assert "trained before" in str(again.notes) and "trained before" not in done.stderr
    assert "trained before" in str(fine_tune(server, photos[0], "t", epochs=1, seed=1)[0].notes)
    renamed = shutil.copytree(photos[0], tmp_path / "renamed")
    (renamed / "c00").rename(renamed / "c09")  # Each class would take another's unit.
    assert "trained on other classes" in refusal(server, renamed, "t", keep_head=True)


def test_model_keeps_a_preprocessing_that_is_nested_in_its_processor(server, photos, vit, tmp_path):
    base = shutil.copytree(vit, tmp_path / "base")
    nested = {"image_processor": json.loads((base / "preprocessor_config.json").read_text())}
    (base / "preprocessor_config.json").unlink()
    (base / "processor_config.json").write_text(json.dumps(nested))
    _, outputs = fine_tune(server, photos[0], base, epochs=1)
    frozen = [
        server.run("Embed", stimuli=images(server, photos[0]), model=model, layers=["cls"])
        for model in ({"digest": outputs[""].digest}, model_input(server, vit))
    ]
    assert np.array_equal(*(server.read_array(result.outputs[0]) for result in frozen))


def test_study_embeds_with_the_model_that_it_trains(server, photos, vit, tmp_path):
    shutil.copytree(photos[0], tmp_path / "photos")
    shutil.copytree(vit, tmp_path / "vit")
    (tmp_path / "study.yaml").write_text(
        "steps:\n"
        "  tuned:\n    fine-tune: {stimuli: photos/, model: vit/, epochs: 2}\n"
        "  features:\n    embed: {stimuli: photos/, model: tuned}\n"
    )
    server.cli("run", tmp_path / "study.yaml", "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert "Accuracy by epoch" in page
    assert "Features were taken from fine-tuned" in page


def test_aligning_while_training_is_training_on_aligned_faces(fresh_server, vit, tmp_path):
    server, rng = fresh_server, np.random.default_rng(3)
    add_mtcnn(server)
    for index in range(4):
        (tmp_path / "faces" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        face = draw_faces(rng, 130, 150, [(55 + 5 * index, 80, 100, 0)])
        face.save(tmp_path / "faces" / "ab"[index % 2] / f"{index}.png")
    faces = images(server, tmp_path / "faces")
    aligned = {"digest": server.run("AlignFaces", stimuli=faces, margin=20).outputs[0].digest}
    for layers in ("head", "all"):
        recipe = {"train_from": layers, "epochs": 1}
        result, _ = fine_tune(server, faces, vit, align="ALIGNMENT_BOX", margin=20, **recipe)
        assert digests(result) == digests(fine_tune(server, aligned, vit, **recipe)[0])
        assert "MTCNN" in result.methods


def with_columns(server, folder, **attributes):
    stimuli = server.import_path("stimuli", folder).data.stimulus_set
    for name, texts in attributes.items():
        stimuli.attributes.add(name=name, texts=texts)
    return {"value": {"stimulus_set": stimuli}}


def test_validation_images_are_a_share_a_column_or_a_set(server, photos, vit, tmp_path):
    def held(stimuli=photos[0], **fields):
        _, outputs = fine_tune(server, stimuli, vit, epochs=1, **fields)
        return columns(outputs["validation"])["stimulus"]

    draws = [held(validation_share=0.5, seed=seed) for seed in (0, 1)]
    assert draws[0] != draws[1]
    assert [each[:3] for each in draws[0]] == ["c00", "c00", "c01", "c01", "c02", "c02"]
    marked = with_columns(server, photos[0], part=["train", "Val", "train", "train"] * 3)
    assert held(marked, split_column="part") == ["c00/01", "c01/01", "c02/01"]
    save_classes(tmp_path, 2, 1, np.random.default_rng(2))
    assert held(validation=images(server, tmp_path)) == ["validation/c00/00", "validation/c01/00"]
    result, outputs = fine_tune(server, photos[0], vit, epochs=1, validation_share=0)
    assert "validation" not in outputs
    assert "No image was kept for validation" in result.notes[0]


def test_unfit_examples_are_refused_by_name(server, photos, vit, tmp_path):
    folder, paths = photos
    others = save_classes(tmp_path / "val", 4, 1, np.random.default_rng(2))
    message = refusal(server, folder, vit, validation=images(server, tmp_path / "val"))
    assert 'no training image of "c03"' in message
    shutil.rmtree(others[3].parent)
    shutil.copy(paths[5], others[1])
    message = refusal(server, folder, vit, validation=images(server, tmp_path / "val"))
    assert re.search('"c01/01.png".*"validation/c01/00.png", which is the same file', message)
    shutil.copytree(folder, tmp_path / "train")
    assert "--validation" in refusal(server, tmp_path, vit)
    assert "Put each class in a subfolder" in refusal(server, folder / "c00", vit)
    marked = with_columns(server, folder, part=["train"] * 11 + ["test"], who=["a"] * 11 + [""])
    assert '"c02/03" is marked "test"' in refusal(server, marked, vit, split_column="part")
    assert "has no who" in refusal(server, marked, vit, class_column="who")
    assert "only one of" in refusal(server, marked, vit, split_column="part", validation_share=0.5)


def test_unfit_recipes_are_refused(server, photos, vit):
    assert 'Did you mean "block' in refusal(server, photos[0], vit, train_from="blok2")
    assert "no weights of its own" in refusal(server, photos[0], vit, train_from="cls")
    assert "no epoch 11" in refusal(server, photos[0], vit, keep_epochs=[11])
    assert "head has 7 classes" in refusal(server, photos[0], vit, keep_head=True)
    assert "no place for a classifier" in refusal(server, photos[0], "pixels")


def test_configuration_nested_without_end_is_refused(server, photos, tmp_path):
    """Writing it into the trained model would overflow the stack."""
    config = TinyResNet().save(tmp_path) / "config.json"
    config.write_text(config.read_text()[:-1] + ', "_x": ' + "[" * 200_000 + "]" * 200_000 + "}")
    assert "config.json" in refusal(server, photos[0], tmp_path, epochs=1)


def test_divergence_is_reported(server, photos, tmp_path):
    model = TinyResNet().save(tmp_path)
    message = refusal(server, photos[0], model, train_from="all", learning_rate=1e6)
    assert "diverged in epoch 1" in message


def test_memory_is_refused_with_the_figure_and_training_can_be_cancelled(photos, vit, tmp_path):
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="12MB") as server:
        model = TinyResNet().save(tmp_path / "model")
        code = grpc.StatusCode.RESOURCE_EXHAUSTED
        message = refusal(server, photos[0], model, train_from="all", code=code)
        assert re.search(r"Training these layers .* needs [\d.]+ MB", message)
        fields = {"stimuli": images(server, photos[0]), "model": model_input(server, vit)}
        job = server.call("FineTune", **fields, train_from="all", epochs=10_000)
        server.call("CancelOperation", name=under_way(server, job).name)
        with pytest.raises(JobError, match="cancelled"):
            server.wait(job)
        until_idle(server.process)


def test_class_spelled_in_two_ways_is_not_split(server, tmp_path):
    for name in ("owl", "Owl", "tram"):
        save_photos(
            tmp_path / name, [(20, 20)] * 2, np.random.default_rng(len(name) + ord(name[0]))
        )
    command = [
        "models",
        "fine-tune",
        tmp_path,
        "--model",
        "resnet18",
        "--untrained",
        "--name",
        "split",
    ]
    assert 'both "Owl" and "owl"' in server.cli(*command, status=2).stderr
