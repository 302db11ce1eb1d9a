"""Multi-arrangement files to RDMs. Participants are simulated, except in shared data."""

import itertools
import json

import numpy as np
import pytest
from scipy.io import loadmat, savemat
from scipy.spatial.distance import squareform

from tests.support import behaviour
from tests.support.behaviour import (
    by_column,
    import_input,
    labels,
    shuffled,
    simulate_arrangements,
    stimulus_ids,
    trial_distances,
    values,
    write_csv,
)
from tests.support.messages import output
from tests.support.rdms import stimulus_list, table
from tests.support.server import JobError

STIMULI = 9
IDS = stimulus_ids(STIMULI)


def merge(server, trials, **fields):
    return behaviour.run(server, "MergeArrangements", trials, **fields)


def merge_files(server, *paths, **fields):
    return merge(server, [import_input(server, "arrangements", path) for path in paths], **fields)


def by_name(rdm, names):
    """An RDM in a file's order, in the order of the names' numbers."""
    order = np.argsort([int("".join(filter(str.isdigit, name))) for name in names])
    return squareform(squareform(np.ravel(rdm))[np.ix_(order, order)])


def meadows_task(positions, participant, name):
    trials = {}
    for who, trial, stimulus, x, y in zip(*positions.values(), strict=True):
        if who == participant:
            trials.setdefault(trial, []).append({"id": stimulus[::-1], "x": x, "y": y})
    return {
        "status": "finished",
        "task": {"name": name, "task_type": "multiarrange"},
        "stimuli": [{"id": each[::-1], "name": f"{each}.mp4"} for each in reversed(IDS)],
        "trials": [{"positions": placed} for placed in trials.values()],
    }


@pytest.fixture
def positions():
    return simulate_arrangements(np.random.default_rng(1), STIMULI, 2, 7)


@pytest.fixture
def expected(server, positions):
    return values(server, merge(server, positions, arena_diameter=1))


def test_inverse_mds_matches_rsatoolbox(positions, expected, peer):
    def rescaled():
        from rsatoolbox.rdm import RDMs
        from rsatoolbox.rdm.combine import rescale

        trials = (RDMs(trial_distances(positions, each, STIMULI)) for each in ("p1", "p2"))
        means = [rescale(each, threshold=1e-24).mean("rescalingWeights") for each in trials]
        return [each.dissimilarities[0] / np.linalg.norm(each.dissimilarities) for each in means]

    np.testing.assert_allclose(expected, peer(rescaled), atol=1e-9)


def test_unit_and_order_of_rows_do_not_matter(server, positions):
    plain = merge(server, positions)
    reordered = merge(server, shuffled(np.random.default_rng(2), positions))
    assert output(reordered).digest == output(plain).digest
    pixels = positions | {axis: 800 * np.array(positions[axis]) + 400 for axis in "xy"}
    np.testing.assert_allclose(values(server, merge(server, pixels)), values(server, plain), 1e-9)
    with pytest.raises(JobError, match="does not go with an arena of 1"):
        merge(server, pixels, arena_diameter=1)


def test_distances_under_any_names_give_the_positions_rdms(server, positions, expected, tmp_path):
    rows = [
        (who, trial, *pair, distance)
        for who in ("p1", "p2")
        for trial, distances in enumerate(trial_distances(positions, who, STIMULI))
        for pair, distance in zip(itertools.combinations(IDS, 2), distances, strict=True)
    ]
    path = write_csv(tmp_path / "t.csv", by_column("who screen this that gap", rows))
    flags = "--participant-column who --trial-column screen --pair-columns this,that"
    flags += " --distance-column gap --arena-diameter 1"
    server.cli("arrangements", path, *flags.split(), "--out", tmp_path / "x.npy")
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), [squareform(e) for e in expected])


def test_folder_of_tables_gives_a_participant_for_each(server, positions, expected, tmp_path):
    for who in ("p1", "p2"):
        rows = [row[1:] for row in zip(*positions.values(), strict=True) if row[0] == who]
        write_csv(tmp_path / f"{who}.csv", by_column("Trial_nr Image pos_x pos_y", rows))
    result = merge_files(server, tmp_path, arena_diameter=1)
    np.testing.assert_allclose(values(server, result), expected)


@pytest.mark.parametrize("people", [1, 2])
def test_columns_that_describe_trials_are_no_tasks(server, positions, expected, people):
    positions["seconds"] = [30.5 + trial for trial in positions["trial"]]
    positions["start_x"] = positions["start_y"] = [0] * len(positions["trial"])
    if people == 1:
        own = positions.pop("participant").count("p1")
        positions = {name: column[:own] for name, column in positions.items()}
    found = values(server, merge(server, positions, arena_diameter=1))
    np.testing.assert_array_equal(found, expected[:people])


def test_tasks_and_people_under_unusual_headings_are_not_merged(server, positions):
    people = positions.pop("participant")
    positions["trial"] = [f"{who}-{n}" for who, n in zip(people, positions["trial"], strict=True)]
    with pytest.raises(JobError, match='"who".*participant_column'):
        merge(server, positions | {"who": people})
    rows = [("ann", by, by, name, x, 0) for by in ("use", "shape") for x, name in enumerate("abc")]
    with pytest.raises(JobError, match='"criterion".*split_by'):
        merge(server, by_column("participant criterion trial item x y", rows))


def test_trials_without_a_common_scale_are_refused(server):
    rows = [(1, "a", 0, 0), (1, "b", 3, 0), (1, "c", 0, 4), (2, "c", 0, 0), (2, "d", 2, 0)]
    trials = by_column("trial item x y", rows)
    with pytest.raises(JobError, match='"a".*"c".*not linked'):
        merge(server, trials)
    plain = values(server, merge(server, trials, same_scale=True))
    np.testing.assert_array_equal(plain, [[3, 4, np.nan, 5, np.nan, 2]])


def test_coincident_stimuli_count_but_a_trial_on_one_spot_does_not(server):
    rows = [(1, "a", 0, 0), (1, "b", 0, 0), (1, "c", 0, 4), (2, "a", 1, 1), (2, "c", 1, 1)]
    result = merge(server, by_column("trial item x y", [*rows, (2, "b", np.nan, np.nan)]))
    np.testing.assert_allclose(values(server, result), [[0, 0.5**0.5, 0.5**0.5]])
    assert table(result, "exclusions")["n_rows"].tolist() == [1, 2]


def test_stimulus_placed_twice_in_a_trial_is_refused(server, positions):
    del positions["trial"]
    with pytest.raises(JobError, match='"p1" already has "item1".*trial_column'):
        merge(server, positions)


def test_meadows_export_of_all_participants(server, positions, expected, tmp_path):
    people = {"able-fly": "p1", "clean-koi": "p2", "preview": "p1"}
    info = {"task": {"name": "welcome", "task_type": "info"}, "stimuli": [], "trials": []}
    tree = {n: {"tasks": [info, meadows_task(positions, p, "ma")]} for n, p in people.items()}
    path = tmp_path / "Meadows_study_v_v1_tree.json"
    path.write_text(json.dumps(tree))
    result = merge_files(server, path)
    assert labels(result) == {"participant": ["able-fly", "clean-koi"], "pair": IDS}
    np.testing.assert_allclose(values(server, result), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000, "nested over 64 deep"),
        ('{"tasks": [{"task":', "not JSON, or is cut short"),
        ('{"tasks": [1, {"task": 2, "trials": 3}], "x": []}', "no multiple arrangement task"),
        ('{"stimuli": [{"name": "a"}, {"name": "b"}], "rdm": [1, 2]}', "2 stimuli.*2 dissim"),
        ('{"stimuli": [{"name": "a.png"}, {"name": "a.jpg"}], "rdm": [1]}', 'called "a"'),
    ],
    ids=["deep", "cut", "other", "sizes", "twins"],
)
def test_bad_json_is_refused(server, tmp_path, text, message):
    (tmp_path / "x.json").write_text(text)
    with pytest.raises(JobError, match=message):
        server.import_path("arrangements", tmp_path / "x.json")


def matlab_result(distances, estimate, **fields):
    images = np.zeros(STIMULI, [(name, object) for name in ("image", *fields)])
    for index in range(STIMULI):
        images[index] = (np.zeros((4, 4 + index, 3)), *(each[index] for each in fields.values()))
    story = {
        "distMatsForAllTrials_ltv": distances.T[None],
        "trialDurations": np.ones(len(distances)),
    }
    return {"imageData": images, "story": story, "estimate_dissimMat_ltv": estimate}


def test_matlab_program_s_results_and_their_story(server, positions, expected, tmp_path):
    for who, initials, estimate in zip(("p1", "p2"), ("AB", "CD"), expected, strict=True):
        distances = trial_distances(positions, who, STIMULI)
        saved = matlab_result(distances, estimate, name=[f"{each}.png" for each in IDS])
        savemat(tmp_path / f"{initials}_session1_2020-01-01_workspace.mat", saved)
        savemat(tmp_path / f"{initials}_session1_trial1.mat", {"estimate_RDM_ltv": distances[0]})
    for variable, trials in (("", 1), ("story", 7)):
        result = merge(server, import_input(server, "arrangements", tmp_path, variable=variable))
        assert labels(result) == {"participant": ["AB", "CD"], "pair": IDS}
        assert table(result, "participants")["n_trials"].tolist() == [trials] * 2
        np.testing.assert_allclose(values(server, result), expected)


def test_files_without_names_get_ids_only_from_a_stated_order(
    server, positions, expected, tmp_path
):
    path, named = tmp_path / "ann.mat", tmp_path / "bob.mat"
    distances = trial_distances(positions, "p1", STIMULI)
    savemat(path, matlab_result(distances, expected[0]))
    savemat(named, matlab_result(distances, expected[0], name=IDS))
    assert labels(merge_files(server, path)) == {"participant": ["ann"], "pair": []}
    result = merge_files(server, path, stimuli=stimulus_list(IDS[::-1]))
    np.testing.assert_allclose(values(server, result)[0], by_name(expected[0], IDS[::-1]))
    with pytest.raises(JobError, match="cannot be joined"):
        merge_files(server, path, named)


def test_meadows_own_rdm_is_recovered_from_its_positions(server, shared_data):
    path = shared_data / "meadows/Meadows_myExp_v_v1_cuddly-bunny_3_tree.json"
    tree = json.loads(path.read_text())
    result = merge_files(server, path)
    assert labels(result)["participant"] == ["cuddly-bunny"]
    assert table(result, "participants")["n_trials"] == [109]
    evidence = tree["trials"][-1]["min_evidence"]
    assert table(result, "participants")["least_evidence"] == pytest.approx(evidence)
    own = by_name(tree["rdm"], [each["name"] for each in tree["stimuli"]])
    assert np.corrcoef(values(server, result)[0], own)[0, 1] > 0.9999999


def test_meadows_matrices_are_joined_by_name(server, shared_data):
    several, one = (
        shared_data / f"meadows/Meadows_myExp_v_v1_{part}_1D.mat"
        for part in ("arrangement", "cuddly-bunny_3")
    )
    result, saved = merge_files(server, several), loadmat(several)
    assert labels(result)["participant"] == ["able-fly", "clean-koi", "cuddly-bunny"]
    for name, found in zip(labels(result)["participant"], values(server, result), strict=True):
        name = name.replace("-", "_")
        np.testing.assert_allclose(
            found, by_name(saved[f"rdmutv_{name}"], saved[f"stimuli_{name}"])
        )
    assert labels(merge_files(server, one))["participant"] == ["cuddly-bunny"]
    with pytest.raises(JobError, match='"cuddly-bunny" judged the same stimuli'):
        merge_files(server, several, one)


def test_meadows_tasks_are_kept_apart(server, shared_data):
    path = shared_data / "meadows/Meadows_twoMaTasks_v_v1_informed-mole_tree.json"
    with pytest.raises(JobError, match='several tasks.*"ma1" and "ma2"'):
        merge_files(server, path)
    result = merge_files(server, path, split_by=["task"])
    assert labels(result)["participant"] == ["informed-mole"]
    own = [task["rdm"] for task in json.loads(path.read_text())["tasks"] if "rdm" in task]
    np.testing.assert_allclose(values(server, result), [own], 1e-6)


def test_meadows_annotations_are_no_arrangement(server, shared_data):
    [path] = shared_data.glob("meadows/*_annotations.csv")
    assert "no arrangement" in server.cli("arrangements", path, status=2).stderr
