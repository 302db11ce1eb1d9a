"""Triplet choices to RDMs and accuracies, against plain loops over simulated trials."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from tests.support import behaviour
from tests.support.behaviour import (
    import_input,
    labels,
    shuffled,
    simulate_triplets,
    stimulus_ids,
    triplet_trials,
    values,
)
from tests.support.messages import output
from tests.support.rdms import put_rdms, table
from tests.support.server import JobError, Server

STIMULI = 6
IDS = stimulus_ids(STIMULI)
RNG = np.random.default_rng(1)
TRUTH = pdist(RNG.normal(size=(STIMULI, 2)))
CHOICES = simulate_triplets(RNG, TRUTH, [9, 60, 45, 30])
NAMES = {False: "participant head winner loser", True: "participant item1 item2 odd"}


def count(server, trials, **fields):
    return behaviour.run(server, "CountTriplets", trials, **fields)


def model(server, rdm, label="model", **fields):
    return put_rdms(server, rdm, label, IDS, **fields)


def offered(x, y, z, odd_one_out):
    """The chosen pair comes first."""
    return [(x, y), (x, z), (y, z)][: 3 if odd_one_out else 2]


def plain_rdm(choices, odd_one_out):
    offers, wins = np.zeros((2, STIMULI, STIMULI))
    for _, x, y, z in choices:
        wins[x, y] += 1
        for pair in offered(x, y, z, odd_one_out):
            offers[pair] += 1
    with np.errstate(invalid="ignore"):
        return squareform(1 - (wins + wins.T) / (offers + offers.T), checks=False)


def plain_credits(square, odd_one_out):
    distances = np.array([square[pair] for pair in offered(*CHOICES[:, 1:].T, odd_one_out)])
    nearest = distances == distances.min(0)
    with np.errstate(invalid="ignore"):
        return nearest[0] / nearest.sum(0)


@pytest.mark.parametrize("odd_one_out", [False, True])
def test_dissimilarity_is_the_share_of_offers_not_chosen(server, odd_one_out):
    result = count(server, triplet_trials(CHOICES, NAMES[odd_one_out]))
    each = [plain_rdm(CHOICES[CHOICES[:, 0] == who], odd_one_out) for who in range(4)]
    assert np.isnan(each[0]).any()
    np.testing.assert_allclose(values(server, result), each)
    np.testing.assert_allclose(values(server, result, "pooled"), plain_rdm(CHOICES, odd_one_out))


@pytest.mark.parametrize("answer", ["stimulus", "side", "from 0", "from 1"])
def test_choice_may_be_a_stimulus_a_side_or_a_place(server, answer):
    trials = triplet_trials(CHOICES)
    places = np.arange(len(CHOICES)) % 2
    options = np.array([trials["winner"], trials["loser"]])
    left, right = np.where(places, options[::-1], options)
    answers = {"stimulus": options[0], "side": np.array(["Left", "Right"])[places]}
    answers |= {"from 0": places, "from 1": places + 1}
    shown = {
        "subject": trials["participant"],
        "target": trials["head"],
        "response": answers[answer],
    }
    result = count(server, shown | {"left_image": left, "right_image": right})
    assert output(result).digest == output(count(server, trials)).digest


def test_choice_that_was_not_offered_is_named_by_row(server):
    trials = triplet_trials(CHOICES, "participant target a b")
    trials["choice"] = [*trials["a"][:4], trials["target"][4], *trials["a"][5:]]
    with pytest.raises(JobError, match="row 5: the choice .* is none of the row's"):
        count(server, trials)


def test_trials_with_a_target_are_not_read_as_odd_one_out(server):
    trials = triplet_trials(CHOICES, "participant stim1 stim2 stim3")
    with pytest.raises(JobError, match='"stim1" is never chosen'):
        count(server, trials | {"choice": trials["stim2"]})


def test_people_under_an_unusual_heading_are_not_taken_for_one(server):
    with pytest.raises(JobError, match='"who".*participant_column'):
        count(server, triplet_trials(CHOICES, "who head winner loser"))


def test_attention_checks_are_scored_and_left_out(server):
    checks = [(0, 1, 1, 2), (0, 3, 3, 2), (0, 3, 2, 3), (1, 1, 1, 2)]
    result = count(server, triplet_trials([*CHOICES, *checks]))
    assert output(result).digest == output(count(server, triplet_trials(CHOICES))).digest
    passed = table(result, "participants")["checks_passed"]
    np.testing.assert_allclose(passed, [2 / 3, 1, np.nan, np.nan])


@pytest.mark.parametrize("odd_one_out", [False, True])
def test_accuracy_and_its_tests_match_brute_force(server, odd_one_out):
    gappy = np.where(np.arange(len(TRUTH)) == 3, np.nan, TRUTH)
    rdms = {"true": TRUTH, "tied": np.round(TRUTH), "flat": TRUTH * 0, "gappy": gappy}
    models = [model(server, rdm, name) for name, rdm in rdms.items()]
    result = count(server, triplet_trials(CHOICES, NAMES[odd_one_out]), models=models)
    found, scores, chance = table(result, "models"), table(result, "scores"), 1 / (2 + odd_one_out)
    for row, name in enumerate(found["model"]):
        square = squareform(rdms[name], checks=False)
        credits = plain_credits(square, odd_one_out)
        each = [np.nanmean(credits[CHOICES[:, 0] == who]) for who in range(4)]
        assert found["accuracy"][row] == pytest.approx(np.nanmean(credits))
        np.testing.assert_allclose(scores["score"][scores["model"] == name], each)
        null = [
            np.nansum(plain_credits(square[np.ix_(order, order)], odd_one_out) - chance)
            for order in itertools.permutations(range(STIMULI))
        ]
        assert found["p"][row] == pytest.approx(np.mean(np.array(null) >= null[0] - 1e-9))
        if name == "flat":
            assert found["accuracy"][row] == pytest.approx(chance) == found["chance"][row]
        else:
            t_test = stats.ttest_1samp(each, chance, alternative="greater")
            assert found["t_p"][row] == pytest.approx(t_test.pvalue)


def test_standard_error_matches_a_plain_two_factor_bootstrap(server):
    """Schütt et al.'s (2023) variance, from NumPy's own draws."""
    rng, stimuli, people, resamples = np.random.default_rng(2), 14, 7, 4000
    truth = pdist(rng.normal(size=(stimuli, 2)))
    choices = simulate_triplets(rng, truth, rng.integers(100, 300, people))
    who, x, y, z = choices.T
    hits = squareform(truth)[x, y] < squareform(truth)[x, z]
    items = rng.multinomial(stimuli, [1 / stimuli] * stimuli, resamples)
    by_s = items[:, x] * items[:, y] * items[:, z]
    by_p = rng.multinomial(people, [1 / people] * people, resamples)[:, who]
    both, p, s = (np.var(w @ hits / w.sum(1), ddof=1) for w in (by_s * by_p, by_p, by_s))
    fp, fs = people / (people - 1), stimuli / (stimuli - 1)
    variance = max(fp * p + fs * s - fp * fs * max(both - p - s, 0), fp * p, fs * s)
    given = put_rdms(server, truth, ids=stimulus_ids(stimuli))
    result = count(server, triplet_trials(choices), models=[given], resamples=resamples)
    assert table(result, "models")["bootstrap_se"] == pytest.approx(np.sqrt(variance), rel=0.08)


def test_own_models_are_matched_by_id(server):
    own = np.array([TRUTH, -TRUTH, TRUTH * 0, TRUTH])
    names = ["p1", "p2", "p3", "p4"]
    trials = triplet_trials(CHOICES)
    result = count(server, trials, models=[model(server, own[::-1], names=names[::-1])])
    each = [plain_credits(squareform(own[i]), False)[CHOICES[:, 0] == i].mean() for i in range(4)]
    np.testing.assert_allclose(table(result, "scores")["score"], each)
    with pytest.raises(JobError, match='none for "p4"'):
        count(server, trials, models=[model(server, own[:3], names=names[:3])])


def test_models_join_by_id(server):
    trials = triplet_trials(CHOICES)
    fewer = put_rdms(server, squareform(squareform(TRUTH)[:0:-1, :0:-1]), ids=IDS[:0:-1])
    with pytest.raises(JobError, match="item1"):
        count(server, trials, models=[fewer])
    found = table(count(server, trials, models=[fewer], common_stimuli=True), "models")
    shared = (CHOICES[:, 1:] > 0).all(1)
    assert found["accuracy"] == pytest.approx(
        plain_credits(squareform(TRUTH), False)[shared].mean()
    )


def test_threads_and_order_of_rows_change_no_bit(server, tmp_path):
    def digests(running):
        models = [model(running, TRUTH, "true"), model(running, np.round(TRUTH), "tied")]
        result = count(
            running, shuffled(RNG, triplet_trials(CHOICES)), models=models, permutations=333
        )
        return [each.digest for each in result.outputs]

    with Server(tmp_path, LIKENESS_THREADS=1) as single:
        assert digests(single) == digests(server)


def test_own_embeddings_of_faces_predict_the_test_trials(server, shared_data, tmp_path):
    """The figures are those that come with the data."""
    trials, points = (
        shared_data / "triplets-faces36" / each for each in ("triplets.csv.gz", "embeddings.csv")
    )
    result = count(server, import_input(server, "table", trials))
    assert [len(each) for each in labels(result).values()] == [39, 36]
    assert table(result, "exclusions")["n_trials"].tolist() == [0, 2234]
    server.cli("rdm", points, "--distance", "euclidean", "--out", tmp_path / "own.npy")
    done = server.cli("triplets", trials, "--where=sampleSet=test", "--model", tmp_path / "own.npy")
    assert "predicted 77.22% of 7,577 choices" in done.stdout
