"""Fitting and applying mappers as users do. test_flows.py checks the arithmetic."""

import json
import time

import numpy as np
import pytest

from tests.e2e.tiny_models import safetensors_bytes
from tests.support.jobs import digests, under_way, until_idle
from tests.support.mappers import (
    BRIEF,
    GENERATOR,
    NETWORK,
    fit,
    mapped,
    names,
    put,
    record_of,
    run_map,
    simulate,
    stored,
)
from tests.support.messages import output
from tests.support.refusals import refused
from tests.support.server import JobError, Server
from tests.support.training import weights_of

FEATURES, LATENTS = simulate(np.random.default_rng(0), 240)
PEOPLE = [f"person{face // 3}" for face in range(240)]


@pytest.fixture(scope="module")
def fitted(server):
    features = put(server, FEATURES, NETWORK, person=PEOPLE)
    return fit(server, features, LATENTS, identity_column="person", **BRIEF)


def stimuli_of(result):
    dimension = result.outputs[0].data.array.dimensions[0]
    attributes = {each.name: list(each.texts or each.numbers) for each in dimension.attributes}
    return list(dimension.labels), attributes


def test_record_has_the_origins_and_holds_identities_out_whole(server, fitted):
    record = record_of(server, fitted)
    assert (record["features"], record["generator"]) == (NETWORK, GENERATOR)
    assert sorted(record["training_ids"] + record["held_out_ids"]) == sorted(names(240))
    held = {PEOPLE[int(each[4:])] for each in record["held_out_ids"]}
    assert held == set(record["held_out_identities"])
    assert (len(held), len(record["held_out_ids"])) == (8, 24)
    assert not held & set(record["training_identities"])
    assert output(fitted).data.model.architecture == "face-mapper"
    assert "24 faces of 8 other identities" in fitted.methods
    unit = run_map(server, fitted, FEATURES[:2]).outputs[0].data.array.dimensions[2]
    assert unit.origin.fingerprint == GENERATOR["fingerprint"]


def test_groups_are_mean_latents_and_a_morph_joins_two(server, fitted):
    people = ["b10", "b9", "b10", "a", "b9", "b10"]
    sexes = ["f", "m", "f", "f", "m", "f"]
    features = put(
        server, FEATURES[:6], NETWORK, names(6, "new"), who=people, sex=sexes, shot=names(6)
    )
    each = mapped(server, fitted, features)
    grouped = run_map(server, fitted, features, group_by="who")
    means = [each[np.array(people) == who].mean(0) for who in ("a", "b9", "b10")]
    np.testing.assert_allclose(server.read_array(grouped.outputs[0]), means, atol=1e-5)
    assert stimuli_of(grouped) == (
        ["a", "b9", "b10"],
        {"who": ["a", "b9", "b10"], "sex": ["f", "m", "f"], "averaged": [1, 2, 3]},
    )
    morph = run_map(
        server, fitted, features, group_by="who", morph_from="b10", morph_to="a", frames=5
    )
    line = np.linspace(means[2], means[0], 5)
    np.testing.assert_allclose(server.read_array(morph.outputs[0]), line, atol=1e-5)
    assert stimuli_of(morph) == (names(6, "frame")[1:], {"morph": [0, 0.25, 0.5, 0.75, 1]})
    of_ids = mapped(server, fitted, features, morph_from="new4", morph_to="new1")
    np.testing.assert_allclose(of_ids, np.linspace(each[4], each[1], 9), atol=1e-5)

    ends = {"morph_from": "new4", "morph_to": "nwe1"}
    assert 'Did you mean "new1"' in refused(run_map, server, fitted, features, **ends)
    assert "needs both" in refused(run_map, server, fitted, features, morph_from="new4")
    assert "sex" in refused(run_map, server, fitted, features, group_by="age")


def test_a_sample_goes_by_its_id_and_the_seed(server, fitted):
    whole = mapped(server, fitted, FEATURES[:5], temperature=1)
    alone = put(server, FEATURES[3:4], NETWORK, ["new3"])
    np.testing.assert_allclose(mapped(server, fitted, alone, temperature=1), whole[3:4], atol=1e-5)
    assert np.abs(mapped(server, fitted, alone, temperature=1, seed=1) - whole[3:4]).max() > 0.05


def test_overlap_with_training_and_strange_features_are_noted(server, fitted):
    record = record_of(server, fitted)
    known, held = record["training_identities"][0], record["held_out_identities"][0]
    ids = [record["training_ids"][0], "x", "y"]
    features = put(server, FEATURES[:3], NETWORK, ids, person=["other", known, held])
    notes = " ".join(run_map(server, fitted, features).notes)
    assert f'trained on 1 of these 3 ids ("{ids[0]}")' in notes
    assert f'trained on 1 of these 3 identities ("{known}")' in notes
    assert f'held out 1 of these 3 identities ("{held}")' in notes
    sexes = put(server, FEATURES[:2], NETWORK, ["x", "y"], person=[known, "p"], sex=["f", "f"])
    assert known in " ".join(run_map(server, fitted, sexes, group_by="sex").notes)
    renamed = put(server, FEATURES[:1], NETWORK, ["x"], who=[known])
    assert known in " ".join(run_map(server, fitted, renamed, group_by="who").notes)
    assert "were not compared" in " ".join(run_map(server, fitted, renamed).notes)
    blind = fit(server, FEATURES, LATENTS, **BRIEF)
    notes = " ".join(run_map(server, blind, renamed, identity_column="who").notes)
    assert "records no identities" in notes
    fresh = put(server, FEATURES[:2], NETWORK, ["x", "y"], person=["p", "q"])
    assert not run_map(server, fitted, fresh).notes
    assert "2 stimuli lie far" in " ".join(run_map(server, fitted, FEATURES[:2] * 1000).notes)


def test_subfolders_are_held_out_whole_unless_they_are_said_to_be_no_people(server):
    features = put(server, FEATURES, NETWORK, subfolder=PEOPLE)
    for typed, overlap in [("", False), ("none", True)]:
        record = record_of(server, fit(server, features, LATENTS, identity_column=typed, steps=0))
        trained, held = (
            {PEOPLE[int(each[4:])] for each in record[part]}
            for part in ("training_ids", "held_out_ids")
        )
        assert bool(trained & held) == overlap


def test_features_of_another_kind_are_refused(server, fitted):
    def refusal(origin, values=FEATURES[:2], **fields):
        return refused(run_map, server, fitted, put(server, values, origin), **fields)

    assert "has 23 units, and the mapper takes the 24" in refusal(NETWORK, FEATURES[:2, :23])
    assert "layer mean" in refusal(NETWORK | {"layer": "mean"})
    assert "other weights" in refusal(NETWORK | {"fingerprint": "c" * 64})
    assert "align=box" in refusal(NETWORK | {"options": ["align=box"]})
    assert "--features-model" in refusal(None)
    assert '"vgg16" at layer cls' in refusal(None, features_model="vgg16", features_layer="cls")
    assert "layer fc7" in refusal(None, features_model="dinov2-small", features_layer="fc7")
    assert "missing or infinite" in refusal(NETWORK, np.full((1, 24), np.nan, np.float32))
    assert "one layer's features" in refusal(NETWORK, FEATURES[:4].reshape(2, 2, 24))
    stated = {"features_model": "dinov2-small", "features_layer": "cls"}
    result = run_map(server, fitted, put(server, FEATURES[:2], None), **stated)
    assert "by name alone" in " ".join(result.notes)
    np.testing.assert_array_equal(
        server.read_array(result.outputs[0]), mapped(server, fitted, FEATURES[:2])
    )
    others = {"mapper": {"name": "pixels"}, "features": put(server, FEATURES[:2], NETWORK)}
    assert "not a face mapper" in refused(server.run, "MapFeatures", **others)


def test_latents_of_another_kind_are_not_scored(server, fitted):
    def refusal(origin, values=LATENTS):
        pairs = {"features": put(server, FEATURES, NETWORK), "latents": put(server, values, origin)}
        return refused(server.run, "ScoreLatents", mapper=stored(fitted), **pairs)

    assert "other weights" in refusal(GENERATOR | {"fingerprint": "c" * 64})
    assert "the space z" in refusal(GENERATOR | {"layer": "z"})
    assert "of 10 units, and the mapper's have 2 × 10" in refusal(GENERATOR, LATENTS[:, 0])
    message = refused(fit, server, FEATURES, LATENTS, generator={"name": "pixels"})
    assert "is no generator" in message


def test_with_too_few_held_out_the_finding_says_that_it_cannot_tell(server):
    fitted = fit(server, FEATURES[:60], LATENTS[:60], **BRIEF)
    assert fitted.finding.startswith("Too little was held out")
    assert "--held-out-share" in " ".join(fitted.notes)
    more = fit(server, FEATURES[:60], LATENTS[:60], held_out_share=0.2, **BRIEF)
    assert more.finding.startswith("The features predict the latents")


def test_pairs_that_cannot_be_fitted_are_refused(server):
    def refusal(features=FEATURES, latents=LATENTS, **fields):
        return refused(fit, server, features, latents, **BRIEF | fields)

    assert '"face239"' in refusal(FEATURES[:-1])
    common = fit(server, FEATURES[:-1], LATENTS, common_stimuli=True, **BRIEF)
    assert '"face239"' in common.notes[0]
    assert "has none" in refusal(put(server, FEATURES, NETWORK, []))
    assert "at least 4" in refusal(FEATURES[:5], LATENTS[:5])
    assert "features are the same" in refusal(np.ones_like(FEATURES))
    assert "latents are the same" in refusal(latents=np.full_like(LATENTS, 0.1))
    assert "2 to 1024 units" in refusal(latents=np.zeros((240, 1025), np.float32))
    assert "at most 10000 times" in refusal(steps=200_000)
    unnamed = put(server, FEATURES, NETWORK, person=["", *PEOPLE[1:]])
    assert '"face0" has no "person"' in refusal(unnamed, identity_column="person")
    with pytest.raises(JobError, match="of memory") as caught:
        fit(server, FEATURES, np.tile(LATENTS, (1, 32, 1)), hidden_units=4096, couplings=64)
    assert caught.value.code.name == "RESOURCE_EXHAUSTED"


@pytest.mark.parametrize("part", ["training_ids", "held_out_ids"])
@pytest.mark.parametrize("value", [-999, 3e38])
def test_a_wild_latent_is_refused_by_name(server, fitted, part, value):
    """It would drag the mean away, against which the explained variance is measured."""
    face = record_of(server, fitted)[part][0]
    latents = LATENTS.copy()
    latents[names(240).index(face), 0, 0] = value
    features = put(server, FEATURES, NETWORK, person=PEOPLE)
    message = refused(fit, server, features, latents, identity_column="person", **BRIEF)
    assert "1 latent over 30 times" in message
    assert f'"{face}"' in message


@pytest.mark.parametrize(
    ("name", "value"),
    [("penalties", 26), ("penalties", -1), ("jitter", 0), ("square.couplings.0.hidden", -1)],
)
def test_a_checkpoint_with_impossible_numbers_is_refused(server, name, value):
    half = output(fit(server, FEATURES, LATENTS, until_step=20, **BRIEF), "checkpoint")
    file = half.data.model.files[-1]
    state = {key: each.numpy() for key, each in weights_of(server, half, file.path).items()}
    state[name].flat[0] = value
    del file.chunks[:]
    file.chunks.extend(server.upload(safetensors_bytes(state)))
    message = refused(fit, server, FEATURES, LATENTS, resume={"value": half.data}, **BRIEF)
    assert "optimizer.safetensors is not as Likeness wrote it" in message


def test_checkpoint_goes_on_only_with_its_own_pairs_and_options(server):
    half = fit(server, FEATURES, LATENTS, until_step=20, **BRIEF)
    resume = stored(half, "checkpoint")

    def refusal(latents=LATENTS, **fields):
        return refused(fit, server, FEATURES, latents, **BRIEF | {"resume": resume} | fields)

    assert "(--batch-size) at 32" in refusal(batch_size=8)
    assert "(--keep-last) at false" in refusal(keep_last=True)
    assert "other features or latents" in refusal(LATENTS + 1)
    painted = put(server, LATENTS, GENERATOR | {"model": "other", "fingerprint": "c" * 64})
    assert '"other", and not from "painter"' in refusal(painted)
    assert "at step 20 already" in refusal(until_step=10)
    assert "NAME.checkpoint" in refusal(resume=stored(half))
    longer = fit(server, FEATURES, LATENTS, **BRIEF | {"steps": 55, "resume": resume})
    assert record_of(server, longer)["checked_steps"] == [0, 10, 20, 30, 40, 50, 55]


def test_training_ends_once_the_held_out_likelihood_has_stopped_rising(server):
    options = BRIEF | {"steps": 90_000, "check_every": 100, "stale_checks": 2, "hidden_units": 64}
    fitted = fit(server, FEATURES[:60], LATENTS[:60], decay_step=1000, **options)
    record = record_of(server, fitted)
    assert record["finished"]
    assert 1200 <= record["step"] < 5000
    assert "had stopped rising" in " ".join(fitted.notes)


def test_divergence_is_an_error_and_the_last_checkpoint_stays(server):
    options = BRIEF | {"learning_rate": 100, "name": "diverging"}
    start = fit(server, FEATURES, LATENTS, until_step=0, **options)
    resume = {"name": "diverging.checkpoint"}
    message = refused(fit, server, FEATURES, LATENTS, resume=resume, **options)
    assert "diverged by step 10" in message
    assert "--learning-rate" in message
    kept = server.call("GetItem", name="diverging.checkpoint")
    assert kept.digest == output(start, "checkpoint").digest


def test_training_is_cancelled_at_once_and_survives_a_kill(tmp_path):
    with Server(tmp_path) as server:
        pairs = {
            "features": put(server, FEATURES, NETWORK),
            "latents": put(server, LATENTS, GENERATOR),
            "keep_last": True,
        }
        endless = under_way(server, server.call("FitMapper", steps=10**8, **pairs))
        server.call("CancelOperation", name=endless.name)
        began = time.monotonic()
        until_idle(server.process)
        assert time.monotonic() - began < 10  # To its first check, it would take minutes.

        pairs |= {"steps": 3000, "hidden_units": 32}
        first = server.run("FitMapper", until_step=50, **pairs)
        killed = server.call("FitMapper", resume=stored(first, "checkpoint"), **pairs)
        server.kill()
        server.start()
        assert digests(server.wait(killed)) == digests(server.run("FitMapper", **pairs))


def test_plain_files_through_the_command_line_and_back_from_an_export(server, tmp_path):
    np.save(tmp_path / "x.npy", FEATURES)
    np.save(tmp_path / "w.npy", LATENTS)

    def cli(words, **options):
        return server.cli(*words.split(), cwd=tmp_path, **options)

    training = "faces fit --features x.npy --latents w.npy --steps 40 --hidden-units 16"
    done = cli(f"{training} --name plain --out plain")
    assert "The features predict the latents" in done.stdout
    assert "joined by position" in done.stderr
    cli("faces map x.npy --mapper plain --out first.npy")
    cli("export plain --out exported")
    cli("models add exported --name added")
    cli("import model exported --name imported")
    for mapper in ("./exported", "added", "imported"):
        cli(f"faces map x.npy --mapper {mapper} --out again.npy")
        np.testing.assert_array_equal(
            np.load(tmp_path / "again.npy"), np.load(tmp_path / "first.npy")
        )
    assert np.load(tmp_path / "first.npy").shape == LATENTS.shape

    cli(f"{training} --until-step 15 --name half")
    cli("export half.checkpoint --out half")
    resumed, whole = (
        json.loads(cli(f"{training} --json {more}").stdout) for more in ("--resume ./half", "")
    )
    assert resumed["outputs"][0]["digest"] == whole["outputs"][0]["digest"]

    config = tmp_path / "exported/config.json"
    record = json.loads(config.read_text())
    for change, reason in (
        ({"format": 2}, "later version"),
        ({"rows": -1}, "not as Likeness wrote it"),
        ({"options": {}}, "not as Likeness wrote it"),
        ({"rows": 3}, "has the shape [2,"),
    ):
        config.write_text(json.dumps(record | change))
        assert reason in cli("faces map x.npy --mapper ./exported", status=2).stderr
