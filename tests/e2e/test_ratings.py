"""Ratings of pairs to RDMs. Participants are simulated, except in the tests of shared data."""

import csv
import itertools

import numpy as np
import pytest
from scipy.spatial.distance import squareform
from scipy.stats import spearmanr

from tests.support import behaviour
from tests.support.behaviour import (
    import_input,
    labels,
    put_table,
    rating_trials,
    shuffled,
    simulate_ratings,
    stimulus_ids,
    values,
    write_csv,
)
from tests.support.messages import output
from tests.support.peers import run_r
from tests.support.rdms import stimulus_list, table
from tests.support.server import JobError

SIMILAR = {"higher_is": "HIGHER_IS_SIMILAR"}


def rate(server, trials, **fields):
    fields.setdefault("higher_is", "HIGHER_IS_DISSIMILAR")
    return behaviour.run(server, "AverageRatings", trials, **fields)


def dropped(result):
    rules = table(result, "exclusions")
    return {
        rule: count for rule, count in zip(rules["rule"], rules["n_trials"], strict=True) if count
    }


def stacked(first, second):
    return {name: [*first[name], *second[name]] for name in first}


@pytest.fixture
def ratings():
    return simulate_ratings(np.random.default_rng(1), 10, 5)


def test_command_needs_only_the_direction(server, ratings, tmp_path):
    path = write_csv(tmp_path / "trials.csv", rating_trials(ratings) | {"rt": [90] * ratings.size})
    assert "higher" in server.cli("ratings", path, status=2).stderr
    server.cli("ratings", path, "--higher-is", "similar", "--out", tmp_path / "x.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), [squareform(7 - r) for r in ratings])


def test_repeats_in_either_order_are_averaged_and_the_rest_is_accounted_for(server):
    rows = [("x", "y", 1), ("y", "x", 4), ("x", "y", 7), ("x", "z", 2), ("z", "y", 5)]
    rows += [("x", "x", 1), ("w", "x", np.nan), ("w", "y", 99)]
    result = rate(server, behaviour.by_column("left right score", rows), missing_values=[99])
    np.testing.assert_array_equal(values(server, result), [[np.nan] * 3 + [4, 2, 5]])
    assert labels(result) == {"participant": ["trials"], "pair": list("wxyz")}
    assert dropped(result) == {"no_answer": 2, "self_pair": 1}
    assert table(result, "participants")["self_rating"] == [1]


def test_rows_of_instruction_screens_are_no_trials(server, ratings):
    trials = rating_trials(ratings)
    trials["rating"] = [str(each) for each in trials["rating"]]
    welcome = {"participant": [""], "a": [""], "b": [""], "rating": ["space"]}
    result = rate(server, stacked(welcome, trials))
    np.testing.assert_array_equal(values(server, result), ratings)
    assert "1 row without any stimulus" in str(result.notes)
    with pytest.raises(JobError, match='row 1: the column "b" is empty'):
        rate(server, stacked(welcome | {"a": ["item1"]}, trials))


def test_catch_trials_expose_a_wrong_direction(server, ratings):
    catch = {"participant": ["p1"], "a": ["item1"], "b": ["item1"], "rating": [1]}
    trials = stacked(rating_trials(ratings), catch)
    assert "Check higher_is" in str(rate(server, trials, **SIMILAR).notes)
    assert "Check higher_is" not in str(rate(server, trials).notes)


def test_order_of_rows_changes_no_bit(server, ratings):
    rng = np.random.default_rng(2)
    repeats = [rating_trials(ratings + rng.random(ratings.shape)) for _ in range(3)]
    trials = stacked(stacked(*repeats[:2]), repeats[2])
    first, second = (rate(server, shuffled(rng, trials)).outputs for _ in range(2))
    assert [each.digest for each in first] == [each.digest for each in second]


def test_reversal_does_not_depend_on_the_rows_kept(server, ratings):
    ratings[0] = np.minimum(ratings[0], 5)
    ratings[1, 0] = 99
    alone = rate(server, rating_trials(ratings), where=["participant=p1"], **SIMILAR)
    np.testing.assert_array_equal(values(server, alone), 7 - ratings[:1])


@pytest.mark.parametrize(("code", "scale"), [(99, 1), (-1, 1), (9, 1), (-999, 1), (-1, 14.1)])
def test_code_for_no_answer_is_never_taken_for_a_rating(server, ratings, tmp_path, code, scale):
    ratings *= scale
    ratings[0, 4] = code
    trials = import_input(server, "table", write_csv(tmp_path / "t.csv", rating_trials(ratings)))
    with pytest.raises(JobError, match=rf"t.csv, row 6: the rating {code} stands apart"):
        rate(server, trials)
    ratings[0, 4] = np.nan
    np.testing.assert_array_equal(
        values(server, rate(server, trials, missing_values=[code])), ratings
    )


@pytest.mark.parametrize("steps", [[-3, -2, -1, 1, 2, 3], [0, 25, 50, 75, 100], [-1, 0, 1], [0, 1]])
def test_unusual_scales_are_not_taken_for_codes(server, steps):
    ratings = np.random.default_rng(3).choice(steps, (4, 45))
    np.testing.assert_array_equal(values(server, rate(server, rating_trials(ratings))), ratings)


@pytest.mark.parametrize(
    "given",
    [
        [5, 10, 15, 20, 80, 90],
        [10, 12, 15, 99, 11, 10],
        [0, 50, 100, 100, 90, 95],
        [-20, 10, 30, 40, 50, 0],
        [-2, 0, 1, 2, 3, 1],
        [*np.linspace(0, 0.4, 14), 1],
        [*np.arange(119) % 40, 100],
        [*np.arange(119) % 5 + 3, 1],
    ],
    ids=range(8),
)
def test_lone_rating_within_a_usual_scale_is_no_code(server, given):
    np.testing.assert_array_equal(values(server, rate(server, rating_trials([given]))), [given])


@pytest.mark.parametrize(
    "given", [[1, 2, 3, 5, 7, 99], [1, 2, 3, 5, 7, 55], [5, 20, 30, 80, 90, 999]], ids=range(3)
)
def test_code_or_slip_is_found_among_few_ratings(server, given):
    with pytest.raises(JobError, match=f"row 6: the rating {given[-1]} stands apart"):
        rate(server, rating_trials([given]))


@pytest.mark.parametrize("column", ["participant", "group", "a"])
@pytest.mark.parametrize("slip", ["ZOË", "zoë.", "\uff5aoë"])
def test_name_in_two_spellings_is_not_taken_for_two(server, column, slip):
    rows = [("zoë", "zoë", other, 3, "zoë") for other in "xyz"]
    trials = behaviour.by_column("participant a b rating group", rows)
    trials[column][1] = slip
    with pytest.raises(JobError, match=f'"{slip}".*Spell'):
        rate(server, trials, split_by=["group"])


def test_bad_cells_are_named_by_row(server, ratings, tmp_path):
    trials = rating_trials(np.minimum(ratings, 6))
    trials["rating"][10], trials["b"][20] = 7, "itme3"
    given = import_input(server, "table", write_csv(tmp_path / "t.csv", trials))
    with pytest.raises(
        JobError, match="t.csv, row 12: the rating 7 is outside the scale of 1 to 6"
    ):
        rate(server, given, scale_min=1, scale_max=6)
    with pytest.raises(JobError, match='row 22: "itme3" is not in the stimulus set.*mean "item3"'):
        rate(server, given, stimuli=stimulus_list(stimulus_ids(10)))


def test_participant_with_too_few_pairs_is_named(server, ratings):
    ratings[2, 2:] = np.nan
    result = rate(server, rating_trials(ratings))
    assert labels(result)["participant"] == ["p1", "p2", "p4", "p5"]
    assert any('"p3"' in note and "too few pairs" in note for note in result.notes)
    with pytest.raises(JobError, match='"p1".*too few pairs'):
        rate(server, rating_trials(ratings[2:3]))


@pytest.mark.parametrize("per_second", [1, 1000])
def test_limits_on_reaction_times_hold_in_either_unit(server, ratings, per_second):
    times = np.full(ratings.size, 1500.0)
    times[:5] = 199, 200, 30000, 30001, np.nan
    trials = rating_trials(ratings) | {"RT": times / (1000 / per_second)}
    result = rate(server, trials, min_rt="200ms", max_rt="30s")
    ratings[0, [0, 3]] = np.nan
    np.testing.assert_array_equal(values(server, result), ratings)
    assert dropped(result) == {"too_fast": 1, "too_slow": 1}
    with pytest.raises(JobError, match="needs a time with its unit"):
        rate(server, trials, min_rt="200")


@pytest.mark.parametrize("layout", ["long", "row for each participant", "row for each stimulus"])
def test_unknown_stimuli_and_those_who_know_too_few_are_left_out(server, ratings, layout):
    people, ids = [f"p{index}" for index in range(1, 6)], stimulus_ids(10)
    known = np.ones((5, 10))
    known[0, :3] = known[1, :2] = 0  # Exactly 30%, and less.
    rows = [
        (p, i, "yes" if known[y, x] else "no")
        for y, p in enumerate(people)
        for x, i in enumerate(ids)
    ]
    sheet = {
        "long": behaviour.by_column("subject item known", rows),
        "row for each participant": {"subject": people} | dict(zip(ids, known.T, strict=True)),
        "row for each stimulus": {"item": ids} | dict(zip(people, known, strict=True)),
    }[layout]
    trials = rating_trials(ratings)
    result = rate(server, trials, familiarity=[put_table(sheet)], unknown_share=0.3)
    ratings[1, :17] = np.nan
    np.testing.assert_array_equal(values(server, result), ratings[1:])
    assert dropped(result) == {"unfamiliar_participant": 45, "unknown_stimulus": 17}
    short = put_table({name: column[:-1] for name, column in sheet.items()})
    with pytest.raises(JobError, match="does not say whether"):
        rate(server, trials, familiarity=[short])


def test_lists_of_unknown_stimuli_leave_out_their_trials(server, ratings):
    def with_lists(*cells):
        sheet = {"Subject": [f"p{n + 1}" for n in range(len(cells))], "Unknown faces": cells}
        return rate(server, rating_trials(ratings), familiarity=[put_table(sheet)])

    result = with_lists("item1.jpg", "Item1; item2,", '["item2","item1"]', "", "None")
    expected = ratings.copy()
    expected[0, :9] = expected[1:3, :17] = np.nan
    np.testing.assert_array_equal(values(server, result), expected)
    with pytest.raises(JobError, match='lists "itme2", which no trial names'):
        with_lists("item1, itme2", "", "", "", "")
    with pytest.raises(JobError, match='does not say whether "p5" knows'):
        with_lists("item1", "", "", "")
    with pytest.raises(JobError, match="say who knows what"):
        with_lists(1, 2, 0, 3, 0)


def test_the_space_bar_is_remarked_on_only_where_a_rating_should_be(server, tmp_path):
    def said(last, status=0):
        rows = ['text,,," "', "rate,x,y,1", "rate,x,z,2", "rate,y,z,3", "rate,y,x,2", last]
        (tmp_path / "p1.csv").write_text("\n".join(["trial_type,a,b,response", *rows]))
        options = ["--higher-is=similar", "--where=trial_type=rate"]
        done = server.cli("ratings", tmp_path / "p1.csv", *options, status=status)
        return " ".join((done.stdout + done.stderr).split())

    assert "read as text" not in said("rate,z,x,3")
    assert 'line 7 holds "q"' in said("text,,,q")
    assert '" "' in said('rate,z,x," "', status=2)


def test_a_folder_before_the_names_is_dropped_only_if_all_share_it(server, ratings):
    trials, stimuli = rating_trials(ratings), stimulus_list(stimulus_ids(10))
    for side in "ab":
        trials[side] = [f"exp/img/{name}.jpg" for name in trials[side]]
    result = rate(server, trials, stimuli=stimuli)
    np.testing.assert_array_equal(values(server, result), ratings)
    assert any('without the "exp/img/"' in note for note in result.notes)
    for other in ("exp/inverted/item1.jpg", "item1.jpg"):
        trials["a"][0] = other
        with pytest.raises(JobError, match="is not in the stimulus set"):
            rate(server, trials, stimuli=stimuli)


@pytest.mark.parametrize("column", ["task", "session", "kind"])
def test_tasks_are_merged_only_on_request(server, ratings, column):
    first = rating_trials(ratings) | {column: ["looks"] * ratings.size}
    trials = stacked(first, rating_trials(8 - ratings) | {column: ["meaning"] * ratings.size})
    with pytest.raises(JobError, match=f'"{column}".*split_by'):
        rate(server, trials)
    split = rate(server, trials, split_by=[column])
    assert list(labels(split)) == ["participant", column, "pair"]
    np.testing.assert_array_equal(values(server, split), np.stack([ratings, 8 - ratings], 1))
    assert np.all(values(server, rate(server, trials, average_over=[column])) == 4)


def test_catch_trials_are_no_second_task(server, ratings):
    catch = {"participant": ["p1"], "a": ["item1"], "b": ["item1"], "rating": [1]}
    trials = stacked(rating_trials(ratings), catch) | {"task": ["rate"] * ratings.size + ["catch"]}
    np.testing.assert_array_equal(values(server, rate(server, trials)), ratings)


def test_numbers_of_a_survey_s_questions_are_no_tasks(server, ratings):
    trials = rating_trials(ratings[:, :10]) | {"question": list(range(10)) * 5}
    np.testing.assert_array_equal(values(server, rate(server, trials)), ratings[:, :10])


@pytest.mark.parametrize("heading", ["subject_index", "subj_idx", "Participant Private ID", "user"])
def test_people_are_found_under_the_headings_of_platforms(server, ratings, heading):
    trials = rating_trials(ratings)
    trials[heading] = trials.pop("participant")
    np.testing.assert_array_equal(values(server, rate(server, trials)), ratings)


def test_crowd_that_rarely_rates_the_same_pair_is_not_taken_for_one(server):
    pairs = list(itertools.combinations(stimulus_ids(10), 2))
    rows = [(who, *pair, 3) for who in range(5) for pair in pairs[8 * who : 8 * who + 9]]
    with pytest.raises(JobError, match='"ID".*participant_column'):
        rate(server, behaviour.by_column("ID a b rating", rows))


@pytest.mark.parametrize("heading", ["who", "run_id", "ResponseId"])
@pytest.mark.parametrize("in_order", [True, False])
def test_people_under_an_unusual_heading_are_not_taken_for_one(server, in_order, heading):
    rng = np.random.default_rng(5)
    ratings = simulate_ratings(rng, 6, 25)
    trials = rating_trials(ratings) if in_order else shuffled(rng, rating_trials(ratings))
    trials[heading] = trials.pop("participant")
    with pytest.raises(JobError, match=f'"{heading}".*participant_column'):
        rate(server, trials)
    np.testing.assert_array_equal(
        values(server, rate(server, trials, participant_column=heading)), ratings
    )


def test_same_participant_in_two_files_is_not_merged_unasked(server, ratings):
    files = [put_table(rating_trials(ratings), label) for label in ("looks", "meaning")]
    with pytest.raises(
        JobError, match='"p1" judged the same stimuli under several values of "file"'
    ):
        rate(server, files)


def test_folders_give_a_participant_for_each_file(server, ratings, tmp_path):
    for person, own in enumerate(ratings):
        trials = rating_trials(own[None])
        del trials["participant"]
        write_csv(tmp_path / f"trials/p{person}.csv", trials)
        known = {"item": stimulus_ids(10), "familiar": [person != 3] + [True] * 9}
        write_csv(tmp_path / f"known/p{person}.csv", known)
    trials, known = (import_input(server, "table", tmp_path / each) for each in ("trials", "known"))
    ratings[3, :9] = np.nan
    np.testing.assert_array_equal(
        values(server, rate(server, trials, familiarity=[known])), ratings
    )


def test_groups_are_attributes_and_get_their_own_means(server, ratings):
    groups = ["young"] * 2 + ["old"] * 3
    trials = rating_trials(ratings) | {"group": np.repeat(groups, 45), "n": np.arange(ratings.size)}
    result = rate(server, trials, split_by=["group"])
    [attribute] = output(result).data.array.dimensions[0].attributes
    assert (attribute.name, list(attribute.texts)) == ("group", groups)
    np.testing.assert_array_equal(values(server, result), ratings)
    means = [ratings[2:].mean(0), ratings[:2].mean(0)]
    np.testing.assert_allclose(values(server, result, "mean"), means)
    assert [each.name for each in result.outputs if each.figure.HasField("heat_maps")] == ["mean"]


def test_wide_table_gives_the_long_one_s_rdms(server, ratings):
    first, second = zip(*itertools.combinations(stimulus_ids(10), 2), strict=True)
    wide = {"word1": first, "word2": second, "average": ratings.mean(0)}
    wide |= {f"p{index + 1}": own for index, own in enumerate(ratings)}
    expected = output(rate(server, rating_trials(ratings))).digest
    assert output(rate(server, wide)).digest == expected
    assert output(rate(server, wide, rater_columns=["P?"])).digest == expected
    with pytest.raises(JobError, match='could be "mean_rating" or "p1"'):
        rate(server, wide | {"mean_rating": ratings.mean(0)})
    with pytest.raises(JobError, match='"p6_redo" may or may not be a rater'):
        rate(server, wide | {"p6_redo": ratings[0]})


def test_columns_that_could_be_either_pair_must_be_named(server, ratings):
    trials = rating_trials(ratings)
    trials |= {"cue1": trials["b"], "cue2": trials["participant"]}
    with pytest.raises(JobError, match="pair_columns"):
        rate(server, trials)
    np.testing.assert_array_equal(
        values(server, rate(server, trials, pair_columns=["a,b"])), ratings
    )


RELIABILITY_IN_R = """
a <- as.character(d$a); b <- as.character(d$b)
d$pair <- factor(paste(pmin(a, b), pmax(a, b)))
m <- tapply(d$rating, d[c("pair", "participant")], mean)
others <- function(j) rowMeans(m[, -j], na.rm = TRUE)
r <- sapply(seq_len(ncol(m)), function(j) cor(m[, j], others(j), use = "complete"))
between <- cor(m, use = "pairwise")
d <- d[!is.na(d$rating), ]
last <- function(formula) anova(lm(formula, d))[2:3, ]  # The second term, and the residuals.
component <- function(a, others) a$Df[1] * (a$Mean[1] - a$Mean[2]) / (nrow(d) - nlevels(others))
of_pairs <- last(rating ~ participant + pair)
v <- c(component(of_pairs, d$participant), component(last(rating ~ pair + participant), d$pair),
       of_pairs$Mean[2])
k <- 1 / mean(1 / rowSums(!is.na(m)))
list(each = r, r = mean(r), ci_lower = t.test(r)$conf.int[1], ci_upper = t.test(r)$conf.int[2],
     mean_z = mean(atanh(r)), pairwise_r = mean(between[upper.tri(between)]),
     icc = v[1] / sum(v), icc_mean = v[1] / (v[1] + (v[2] + v[3]) / k),
     consistency = v[1] / (v[1] + v[3]), consistency_mean = v[1] / (v[1] + v[3] / k))
"""


@pytest.mark.parametrize("missing", [0, 0.25])
def test_reliability_matches_r(server, peer, missing):
    """cor, t.test, and variance components from the mean squares of lm."""
    ratings = simulate_ratings(np.random.default_rng(4), 21, 9, missing)
    trials = rating_trials(ratings)
    expected = peer(lambda: run_r(RELIABILITY_IN_R, d=trials))
    result = rate(server, trials)
    np.testing.assert_allclose(table(result, "participants")["r"], expected.pop("each"), 1e-9)
    for name, figure in expected.items():
        assert table(result, "reliability")[name] == pytest.approx(figure, 1e-9), name
    np.testing.assert_allclose(values(server, result, "mean"), np.nanmean(ratings, 0))


def test_intraclass_correlations_match_the_published_example(server):
    """Shrout & Fleiss (1979), tables 2 and 4: six targets, here pairs, and four judges."""
    judges = [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]]
    found = table(rate(server, rating_trials(np.array(judges))), "reliability")
    published = {"icc": 0.29, "icc_mean": 0.62, "consistency": 0.71, "consistency_mean": 0.91}
    assert {name: round(found[name][0], 2) for name in published} == published


def test_constant_rater_has_no_r_and_the_cause_is_given(server, ratings):
    ratings[0] = 4
    people = table(rate(server, rating_trials(ratings / 10)), "participants")
    assert np.isnan(people["r"]).tolist() == [True, False, False, False, False]
    assert "constant" in people["note"][0]


def test_rocks_give_the_published_means(server, shared_data, tmp_path):
    rocks = shared_data / "rocks30-likert"
    published = np.loadtxt(rocks / "mean_similarity_ratings_rocks30.txt")[:, 1:]
    expected = 9 - squareform(published, checks=False)
    out = ("--higher-is", "similar", "--out", tmp_path / "x.npy")
    by_image = ("--stimuli", rocks / "stimuli.csv", "--stimulus-key", "rock")
    for trials in (
        (rocks / "ratings_long.csv", "--where", "excluded=0", *by_image),
        sorted(rocks.glob("subjects/rocks_*.txt")),
    ):
        server.cli("ratings", *trials, *out)
        assert np.load(tmp_path / "x.npy").shape == (71, 30, 30)
        assert abs(squareform(np.load(tmp_path / "x.mean.npy")) - expected).max() < 0.005
    result = rate(server, import_input(server, "table", rocks / "subjects"), **SIMILAR)
    assert values(server, result).shape == (82, 435)


def test_sighted_and_blind_raters_of_verbs_agree_as_computed_from_the_file(server, shared_data):
    path = shared_data / "bedny-verbs/datalong_CBSAMT.csv"
    trials = import_input(server, "table", path)
    with path.open(encoding="utf-8-sig") as file:
        raters = [name for name in next(csv.reader(file)) if name.startswith(("S_", "CB_"))]
    assert labels(rate(server, trials, **SIMILAR))["participant"] == sorted(raters)
    groups = ["sighted=S_*", "blind=CB_*"]
    result = rate(server, trials, rater_columns=groups, split_by=["group", "Category"], **SIMILAR)
    names = labels(result, "mean")["group_Category"]
    means = dict(zip(names, values(server, result, "mean"), strict=True))
    for category, rho in {"Emission": 0.8920, "Motion": 0.7927, "Perception": 0.9218}.items():
        found = spearmanr(
            means[f"sighted/{category}"], means[f"blind/{category}"], nan_policy="omit"
        )
        assert found.statistic == pytest.approx(rho, abs=5e-5)


def test_one_file_given_twice_is_not_two_participants(server, tmp_path):
    (tmp_path / "p1.csv").write_text("a,b,rating\nx,y,1\nx,z,2\ny,z,3\n")
    twice = (f"{label}={tmp_path}/p1.csv" for label in ("first", "second"))
    refused = server.cli("ratings", *twice, "--higher-is", "similar", status=2)
    assert "same file" in refused.stderr
