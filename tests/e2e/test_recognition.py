"""Rates, d' and ROCs, against statsmodels and scikit-learn on simulated participants."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.support.behaviour import put_table
from tests.support.designs import SIX_POINTS, take
from tests.support.jobs import digests
from tests.support.operations import run_job
from tests.support.rdms import table
from tests.support.recognition import changed, means, memory, read_rows, regress, simulated_memory
from tests.support.refusals import refused


@pytest.fixture(scope="module")
def data():
    return simulated_memory()


def recordings(test):
    answered = take(test, ~np.isnan(test["response"]))
    return [take(answered, answered["recording"] == each) for each in np.unique(test["recording"])]


def test_roc_areas_and_points_equal_scikit_learn(server, peer, data):
    def compute():
        from sklearn.metrics import roc_auc_score, roc_curve

        each = [(own["is_old"], own["response"]) for own in recordings(data.test)]
        return [roc_auc_score(*pair) for pair in each], roc_curve(
            *each[0], drop_intermediate=False
        )[:2]

    areas, first = peer(compute)
    result = memory(server, data.test)
    assert_allclose(table(result, "participants")["roc_area"], areas)
    points = table(result, "participant_rocs")
    points = take(points, points["recording"] == "1")
    assert_allclose([points["false_alarm_rate"], points["hit_rate"]], first)
    curve = table(result, "roc")
    assert list(curve["old_from"]) == ["none", "6", "5", "4", "3", "2", "1"]
    assert_allclose(curve["hit_rate"][3], means(result)["hit_rate"])
    assert_allclose(curve["false_alarm_rate"][3], means(result)["false_alarm_rate"])


def test_the_error_of_a_mean_is_clustered_by_person_as_in_statsmodels(server, peer, data):
    def compute():
        import statsmodels.api as sm

        each = recordings(data.test)
        hits = [(own["response"][own["is_old"] == 1] >= 4).mean() for own in each]
        groups = {"groups": [own["participant"][0] for own in each]}
        fit = sm.OLS(hits, np.ones(len(hits))).fit(cov_type="cluster", cov_kwds=groups, use_t=True)
        return [fit.params[0], fit.bse[0], fit.conf_int()[0, 0]]

    found = table(memory(server, data.test))
    assert_allclose([found[column][0] for column in ("mean", "sem", "ci_lower")], peer(compute))


@pytest.mark.parametrize(
    "correction, hit, alarm",
    [("half-trial", 7.5 / 8, 1 / 5), ("loglinear", 8.5 / 9, 1.5 / 6), ("none", np.nan, 1 / 5)],
)
def test_d_prime_follows_the_stated_correction(server, correction, hit, alarm):
    """8 hits of 8 and 1 false alarm of 5, worked by hand."""
    test = {"subject": [1] * 13, "old": [1] * 8 + [0] * 5, "response": ["Old"] * 9 + ["new"] * 4}
    result = run_job(server, "Memory", trials=[put_table(test)], rate_correction=correction)
    z, found = stats.norm.ppf([hit, alarm]), means(result)
    assert_allclose([found["d_prime"], found["criterion"]], [z[0] - z[1], -z.mean()])
    assert (found["hit_rate"], found["false_alarm_rate"], found["accuracy"]) == (1, 0.2, 12 / 13)
    assert "roc_area" not in found
    assert bool(table(result, "participants")["note"][0]) == (correction == "none")


def test_every_way_to_code_responses_gives_the_same_figures(server, data):
    expected, rating = means(memory(server, data.test)), data.test["response"]
    turned = memory(
        server, data.test | {"response": 7 - rating}, sure_new=6, sure_old=1, old_from=3
    )
    assert means(turned) == expected
    keys = np.where(np.isnan(rating), "", np.where(rating >= 4, "j", "f"))
    two_step = data.test | {"response": keys, "sure": 3.5 - abs(rating - 3.5)}
    fields = {"old_response": "j", "new_response": "f", "confidence_column": "sure"}
    result = run_job(
        server, "Memory", trials=[put_table(two_step)], least_sure=3, most_sure=1, **fields
    )
    assert means(result) == expected
    assert list(table(result, "roc")["old_from"][1:5]) == ["old 1", "old 2", "old 3", "new 3"]
    unmarked = {name: values for name, values in data.test.items() if name != "is_old"}
    assert means(memory(server, unmarked, studied=[put_table(data.study)])) == expected
    backwards = memory(server, data.test, sure_new=6, sure_old=1, old_from=3)
    assert "Check which way" in " ".join(backwards.notes)


def test_bad_trials_are_named_by_row(server, data):
    new = int(np.argmin(data.test["is_old"]))
    for column, row, value, expected in [
        (
            "response",
            4,
            9,
            'trials, row 5: 9 in the column "response" is outside the scale, 1 to 6',
        ),
        ("image", 6, "img0O01", 'trials, row 7: "img0O01" is not in the stimulus set'),
        ("category", 0, "Cars", '"category" holds both "Cars" and "cars"'),
        ("is_old", 3, np.nan, 'row 4: the column "is_old" is empty'),
        ("is_old", 2, 0, 'is marked as new, but is among the stimuli that participant "1"'),
        ("is_old", new, 1, f"row {new + 1}: "),
        ("is_old", 3, 2, 'row 4: "2" in the column "is_old" is neither'),
        ("recording", 0, 99, 'no list for participant "1", recording "99"'),
        ("category", new + 1, "boats", "A stimulus needs one level"),
    ]:
        assert expected in refused(regress, server, data, changed(data.test, column, row, value))
    assert "say what they mean" in refused(run_job, server, "Memory", trials=[put_table(data.test)])
    assert "old_from must lie past 1" in refused(memory, server, data.test, old_from=1)


def test_one_number_in_two_files_is_not_silently_one_test(server, data):
    files = [put_table(take(data.test, slice(start, None, 2)), f"part{start}") for start in (0, 1)]
    message = refused(run_job, server, "Memory", trials=files, **SIX_POINTS)
    assert 'participant "1", recording "1" in two files' in message
    whole = run_job(server, "Memory", trials=files, recording_column="recording", **SIX_POINTS)
    assert digests(whole) == digests(memory(server, data.test))


def test_rutishauser_trials_give_the_figures_of_their_source(server, shared_data, tmp_path):
    scale = ["--sure-new", 1, "--sure-old", 6, "--old-from", 4, "--out", tmp_path / "m.csv"]
    folder = shared_data / "rutishauser-newold"
    server.cli(
        "memory", folder / "test_trials.csv", "--studied", folder / "study_trials.csv", *scale
    )
    found = read_rows(tmp_path / "m.csv")
    assert_allclose(found["mean"][[0, 1, 5]].astype(float), [0.7, 0.2625, 0.7663], atol=5e-5)
    assert_allclose(float(found["sd"][5]), 0.0866, atol=5e-5)
    assert (found["n_recordings"][0], found["n_participants"][0]) == ("64", "42")
