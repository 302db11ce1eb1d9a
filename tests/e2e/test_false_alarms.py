"""What predicts false alarms, against R and statsmodels on simulated participants."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import pdist

from tests.support.behaviour import put_table
from tests.support.designs import new_trials, put_features, simulate_memory, take
from tests.support.jobs import digests
from tests.support.peers import run_r
from tests.support.rdms import put_rdms, stimulus_list, table
from tests.support.recognition import (
    FITS,
    changed,
    means,
    memory,
    read_rows,
    regress,
    simulated_memory,
)
from tests.support.refusals import refused
from tests.support.server import Server


@pytest.fixture(scope="module")
def data():
    return simulated_memory()


def test_items_and_least_distances_equal_a_plain_search(server, data):
    result = regress(server, data)
    items = table(result, "items")
    answered = take(data.test, ~np.isnan(data.test["response"]))
    right = (answered["response"] >= 4) == answered["is_old"]
    assert_allclose(
        items["accuracy"], [right[answered["image"] == each].mean() for each in items["stimulus"]]
    )
    found = table(result, "distances")
    places = {
        key: i for i, key in enumerate(zip(found["recording"], found["stimulus"], strict=True))
    }
    found = take(
        found,
        [places[str(r), s] for r, s in zip(data.new["recording"], data.new["image"], strict=True)],
    )
    assert_allclose(found["distance_net"], data.new["net"], rtol=1e-10)
    assert list(found["distance_other"]) == list(data.new["other"])


def test_old_trials_stand_for_the_studied_list_only_on_request(server, data):
    assert "all_studied_tested" in refused(regress, server, data, studied=[])
    listed = regress(server, data, study=take(data.test, data.test["is_old"] == 1))
    assert digests(regress(server, data, studied=[], all_studied_tested=True)) == digests(listed)


def test_trials_that_are_left_out_do_not_shorten_the_studied_list(server, data):
    implied = {"studied": [], "all_studied_tested": True}
    message = refused(regress, server, data, where=["response<6"], **implied)
    assert 'left out old trials of participant "1"' in message
    as_advised = {"study": data.test, "studied_where": ["is_old=1"]}
    olds = take(data.test, data.test["is_old"] == 1)
    for fields, where in [(as_advised, ["response<6"]), (implied, ["recording!=4"])]:
        found = regress(server, data, where=where, **fields)
        assert digests(found) == digests(regress(server, data, study=olds, where=where))


def test_a_folder_dropped_from_either_phase_is_noted(server, data):
    test = data.test | {"image": "test/" + data.test["image"]}
    study = data.study | {"image": "study/" + data.study["image"]}
    stimuli = stimulus_list([*data.ids, "unused"])
    notes = memory(server, test, studied=[put_table(study, "study")], stimuli=stimuli).notes
    for whose, folder in ("The trials'", "test/"), ("The studied lists'", "study/"):
        assert any(each.startswith(whose) and f'without the "{folder}"' in each for each in notes)
    assert "No trial names" not in " ".join(notes)


def test_studied_lists_are_not_run_together_or_missed(server, data):
    """Without marks of old and new, nothing else would contradict a wrong list."""
    unmarked = {name: values for name, values in data.test.items() if name != "is_old"}

    def after(**study):
        return means(memory(server, unmarked, studied=[put_table(study, "study")]))

    person, recording, image = data.study.values()
    assert after(subject=person, session=recording, image=image) == means(memory(server, data.test))
    assert "If they are several lists" in refused(after, who=person, image=image)
    assert "If they are several lists" in refused(after, subject=person, day=recording, image=image)
    assert "No tested stimulus" in refused(after, recording=recording, image="set/" + image)
    slip = np.where(image == image[0], image[0].upper(), image)
    assert "is also spelt" in refused(after, recording=recording, image=slip)
    stray = put_table(changed(data.study, "recording", 4, 99), "study")
    assert "1 row (first at study, row 5)" in " ".join(
        memory(server, unmarked, studied=[stray]).notes
    )
    unmarked["image"] = np.char.replace(unmarked["image"], "img", "")
    numbers = np.char.replace(image, "img", "").astype(int)
    assert "is also spelt" in refused(after, recording=recording, image=numbers)


R_FITS = """
    fits <- lapply(c({}), function(terms) {{}})
    nested <- anova(fits[[1]], fits[[3]], test = '{{}}')
    of <- function(f) sapply(fits, f)
    last <- unname(coef(summary(fits[[4]])))
    common <- list(log_likelihood = of(logLik), aic = of(AIC), bic = of(BIC))
""".format(", ".join(map(repr, FITS)))


def check_fits(result, prefix, expected, rtol):
    """Compares every fit, the last one's coefficients, and the third against the first."""
    coefficients, nested = (
        table(result, prefix + name) for name in ("coefficients", "comparisons")
    )
    assert_allclose(nested["lr_p_corrected"], np.minimum(5 * nested["lr_p"], 1))
    found = {
        "fits": table(result, prefix + "fits"),
        "coefficients": take(coefficients, coefficients["fit"] == FITS[3]),
        "nested": take(nested, (nested["larger"] == FITS[2]) & (nested["smaller"] == FITS[0])),
    }
    assert len(found["nested"]["p"]) == 1
    for part, columns in expected.items():
        for column, values in columns.items():
            assert_allclose(found[part][column], values, rtol=rtol, err_msg=column)


def test_linear_fits_equal_lm_on_the_same_rows(server, peer, data):
    script = (
        "items <- aggregate(cbind(alarm, net, other, memorability) ~ image + category, rows, mean)"
        + R_FITS.format("lm(paste('alarm ~', terms), items)", "F")
        + """list(fits = c(common, list(r_squared = of(function(f) summary(f)$r.squared),
                      adjusted_r_squared = of(function(f) summary(f)$adj.r.squared),
                      f = unname(of(function(f) summary(f)$fstatistic[1])))),
                  coefficients = list(estimate = last[, 1], se = last[, 2], p = last[, 4],
                                      ci_lower = unname(confint(fits[[4]])[, 1])),
                  nested = list(f = nested$F[2], p = nested$`Pr(>F)`[2],
                                lr_p = lmtest::lrtest(fits[[1]], fits[[3]])[2, 5]))"""
    )
    expected = peer(lambda: run_r(script, rows=data.used))
    result = regress(server, data)
    check_fits(result, "", expected, 1e-8)
    assert 'every regression for lacking "memorability"' in " ".join(result.notes)
    fitted, best = table(result, "fitted"), np.argmin(expected["fits"]["bic"])
    r = np.corrcoef(fitted["observed"], fitted["fitted"])[0, 1]
    assert_allclose(r**2, expected["fits"]["r_squared"][best])
    assert f"{FITS[best]} had the lowest BIC" in result.finding


def test_binomial_fits_equal_glm(server, peer, data):
    fit = "glm(paste('alarm ~', terms), binomial, rows, control = list(epsilon = 1e-14))"
    script = (
        R_FITS.format(fit, "LRT")
        + """list(fits = c(common,
                           list(likelihood_ratio = of(function(f) f$null.deviance - f$deviance))),
                  coefficients = list(estimate = last[, 1], plain_se = last[, 2],
                                      plain_p = last[, 4]),
                  nested = list(lr_p = nested$`Pr(>Chi)`[2]))"""
    )
    expected = peer(lambda: run_r(script, rows=data.used))
    result = regress(server, data)
    check_fits(result, "binomial_", expected, 1e-6)


def test_robust_errors_equal_those_built_from_statsmodels_gee(server, peer, data):
    def compute():
        import pandas as pd
        import statsmodels.api as sm

        rows = pd.DataFrame(data.used)
        rows["pair"] = rows["image"] + rows["participant"].astype(str)

        def gee(groups, kind):
            model = sm.GEE.from_formula(
                "alarm ~ category + net", groups, rows, family=sm.families.Binomial()
            )
            return model.fit(cov_type=kind, ctol=1e-11)

        fits = [
            gee("image", "bias_reduced"),
            gee("participant", "bias_reduced"),
            gee("pair", "robust"),
        ]
        item, person, pair = (fit.cov_params().to_numpy() for fit in fits)
        spreads, b = [item, person, item + person - pair], fits[0].params.to_numpy()[1:]
        walds = [
            b @ np.linalg.solve(v[1:, 1:], b)
            for v in spreads
            if np.linalg.eigvalsh(v[1:, 1:])[0] > 0
        ]
        return np.sqrt(np.max([np.diag(v) for v in spreads], 0)), min(walds) / 4

    errors, f = peer(compute)
    result = regress(server, data)
    found = table(result, "binomial_coefficients")
    assert_allclose(found["se"][found["fit"] == FITS[2]], errors, rtol=1e-6)
    hotelling = stats.f.sf(f * 9 / 12, 4, 9)  # For 4 coefficients and 13 people.
    assert_allclose(table(result, "binomial_fits")["p"][2], hotelling, rtol=1e-5)


def test_default_binomial_tests_hold_their_level_where_plain_ones_do_not(server):
    """50 new items and 20 people differ in false alarms, and no term has any effect."""
    rng, rejected = np.random.default_rng(0), {"p": [], "lr_p": []}
    for _ in range(10):
        test, _, ids, *_ = simulate_memory(rng, 20, 100, 50, 50, lists=1, effect=0, item_sd=0.9)
        numeric = {f"x{i}": rng.normal(size=100).tolist() for i in range(20)}
        categorical = {f"c{i}": rng.permutation(list("abcde") * 20).tolist() for i in range(20)}
        stimuli = stimulus_list(ids, **numeric, **categorical)
        fields = {"numeric": numeric, "categorical": categorical, "fits": [*numeric, *categorical]}
        found = table(memory(server, test, stimuli=stimuli, **fields), "binomial_fits")
        for column, outcomes in rejected.items():
            outcomes += list(found[column] <= 0.05)
    assert 0.005 < np.mean(rejected["p"]) < 0.075
    assert np.mean(rejected["lr_p"]) > 0.3


def test_joint_binomial_tests_hold_their_level_where_people_differ_by_category(server):
    """12 people each lean their own way in 8 categories, which do not differ on average."""
    rng, (person, image), found = np.random.default_rng(0), np.divmod(np.arange(12 * 96), 96), []
    test = {"participant": person, "image": image, "category": image % 8, "is_old": 0 * image}
    for _ in range(60):
        drive = rng.normal(-0.7, 1.2, (12, 8))[person, image % 8] + rng.logistic(size=len(image))
        test["response"] = np.where(drive > 0, 6, 1)
        found.append(table(memory(server, test, fits=["category"]), "binomial_fits")["p"][0])
    assert np.mean(np.array(found) <= 0.05) < 0.1 < np.mean(np.array(found) <= 0.5)
    few = table(memory(server, take(test, person < 7), fits=["category"]), "binomial_fits")
    assert np.isnan(few["p"][0]) and "needs more than 7 participants" in few["note"][0]


def test_a_category_that_does_not_group_the_new_stimuli_is_no_term(server, data):
    old, category = data.test["is_old"] == 1, data.test["category"]
    for other in (np.where(old, "target", "foil"), np.where(old, category, ""), data.test["image"]):
        result = regress(server, data, data.test | {"category": other}, fits=[], numeric=[])
        assert list(table(result, "fits")["fit"]) == ["other", "net", "other + net"]
        assert '"category" is no term' in " ".join(result.notes)


def test_scores_join_by_id_and_fit_as_the_same_numbers_in_a_column_do(server, data):
    known = np.nan_to_num(data.memorability)
    stimuli = stimulus_list(data.ids, memorability=known.tolist())
    expected = table(regress(server, data, stimuli=stimuli), "coefficients")
    scores = put_features(server, known[::-1, None], data.ids[::-1], "memorability")
    found = table(regress(server, data, numeric=[], scores=[scores]), "coefficients")
    assert_allclose(found["p"], expected["p"], rtol=1e-12)

    keep = data.ids != data.test["image"][data.test["is_old"] == 0][0]
    for bad, message in [
        (put_features(server, data.features, data.ids, "wide"), "several numbers for each"),
        (put_features(server, known[keep, None], data.ids[keep], "few"), 'is not in "few"'),
    ]:
        assert message in refused(regress, server, data, scores=[bad], fits=[])


def test_default_and_named_sets_of_terms(server, data):
    assert list(table(regress(server, data, fits=[]), "fits")["fit"]) == [
        "category",
        "memorability",
        "other",
        "net",
        "category + memorability",
        "category + other",
        "category + net",
        "category + memorability + other",
        "category + memorability + net",
        FITS[3],
    ]
    plus = put_features(server, data.features, data.ids, "net+")
    found = table(regress(server, data, features=[plus], fits=["mine = net+ +Category"]), "fits")
    assert (list(found["fit"]), list(found["df"])) == (["mine"], [4])


@pytest.mark.parametrize("level, named", [("faces", "faces - cars"), ("cars", "tools - cars")])
def test_separation_names_the_term_and_spares_the_linear_fit(server, data, level, named):
    none = (data.test["category"] == level) & (data.test["is_old"] == 0)
    result = regress(
        server, data, data.test | {"response": np.where(none, 1, data.test["response"])}
    )
    found = table(result, "binomial_fits")
    assert list(np.isnan(found["aic"])) == list(np.isnan(found["p"])) == [True, False, True, True]
    assert f'"category: {named}"' in found["note"][3]
    assert "net" not in found["note"][3]
    assert np.isfinite(table(result, "fits")["p"]).all()


def test_a_level_with_one_stimulus_has_no_robust_test(server, data):
    image = table(regress(server, data), "fitted")
    image = image["stimulus"][np.argmin(abs(image["observed"] - 0.5))]
    test = data.test | {
        "category": np.where(data.test["image"] == image, "odd", data.test["category"])
    }
    found = table(regress(server, data, test), "binomial_fits")
    assert np.isnan(found["p"][0])
    assert f'rests on the stimulus "{image}"' in found["note"][0]


def test_no_bit_depends_on_row_order_or_threads_and_no_test_on_the_unit(server, data, tmp_path):
    first, rng = regress(server, data), np.random.default_rng(0)
    test, study = (
        take(rows, rng.permutation(len(rows["image"]))) for rows in (data.test, data.study)
    )
    with Server(tmp_path, LIKENESS_THREADS=1) as single:
        assert digests(regress(single, data, test, study)) == digests(first)
    for unit in (1e-20, 1e20):
        other = regress(
            server, data, models=[put_rdms(server, data.other * unit, "other", data.ids)]
        )
        for output in ("fits", "coefficients", "binomial_fits", "binomial_coefficients"):
            assert_allclose(table(other, output)["p"], table(first, output)["p"], rtol=1e-7)


def test_studied_lists_may_go_by_any_column(server, data):
    test, study = (rows | {"list": rows["recording"] % 3} for rows in (data.test, data.study))
    lists = take({"list": study["list"], "image": study["image"]}, study["recording"] <= 3)
    by_list = regress(server, data, test, lists, studied_by=["list"])
    assert digests(by_list) == digests(regress(server, data))
    assert "If they are several lists" in refused(regress, server, data, test, lists)


def test_bad_terms_are_named(server, data):
    twin = put_rdms(server, 3 * pdist(data.features, "cosine") + 1, "other", data.ids)
    flat = put_rdms(server, np.ones_like(data.other), "other", data.ids)
    keep = data.ids != data.test["image"][0]
    short = put_features(server, data.features[keep], data.ids[keep], "net")
    for fields, expected in [
        ({"models": [twin]}, 'terms "other" and "net" are collinear'),
        ({"models": [flat]}, 'term "other" is the same for every new stimulus'),
        ({"features": [short]}, f'trials, row 1: "{data.test["image"][0]}" is not in "net"'),
        ({"fits": ["category + nett"]}, '"nett" is not a term. Did you mean "net"?'),
        ({"numeric": ["size"]}, 'no column "size"'),
        ({"categorical": ["image"], "fits": ["image"]}, 'fit "image" has'),
        (
            {"models": [put_rdms(server, data.other)], "stimuli": None, "numeric": []},
            "no stimulus ids",
        ),
    ]:
        assert expected in refused(regress, server, data, **fields)


def test_rutishauser_images_go_to_the_regression(server, shared_data, tmp_path):
    """The rates are those of its SOURCE.md, and R² is NumPy's from the same pixels."""
    folder = shared_data / "rutishauser-newold"
    pixels = tmp_path / "pixels.npy"
    server.cli("embed", folder / "images", "--model", "pixels", "--out", pixels)
    server.cli(
        "memory",
        folder / "test_trials.csv",
        "--studied",
        folder / "study_trials.csv",
        "--where",
        "variant=1",
        "--where",
        "recording!=55",
        "--features",
        pixels,
        "--sure-new",
        1,
        "--sure-old",
        6,
        "--old-from",
        4,
        "--out",
        tmp_path / "m.csv",
    )
    rates = read_rows(tmp_path / "m.categories.csv")
    assert_allclose(
        rates["hit_rate"].astype(float), [0.6536, 0.5929, 0.6893, 0.7607, 0.8393], atol=5e-5
    )
    assert_allclose(
        rates["false_alarm_rate"].astype(float), [0.3214, 0.4, 0.1571, 0.1857, 0.3786], atol=5e-5
    )

    test, study = (read_rows(folder / f"{phase}_trials.csv") for phase in ("test", "study"))
    test |= {name: test[name].astype(float) for name in ("is_old", "response")}
    test = take(test, (test["variant"] == "1") & (test["recording"] != "55"))
    images = [path.relative_to(folder / "images") for path in (folder / "images").rglob("*.jpg")]
    ids = [str(path) for path in sorted(images, key=lambda path: (path.parent, int(path.stem)))]
    unit = np.load(pixels).astype(float)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    rows = new_trials(test, study, least=(ids, 1 - unit @ unit.T))
    columns = np.column_stack(
        [rows["alarm"], rows["least"], rows["category"][:, None] == rates["category"]]
    )
    items = np.array([columns[rows["image"] == each].mean(0) for each in np.unique(rows["image"])])
    left = np.linalg.lstsq(items[:, 1:], items[:, 0])[1][0]
    fits = read_rows(tmp_path / "m.fits.csv")
    assert (fits["fit"][2], fits["n_stimuli"][2], fits["n_trials"][2]) == (
        "category + pixels",
        "50",
        "1400",
    )
    assert_allclose(float(fits["r_squared"][2]), 1 - left / (50 * items[:, 0].var()), rtol=1e-6)


def test_one_file_may_hold_both_phases_in_columns_of_their_own(server, data):
    studied = len(data.study["image"])
    both = {
        name: [*data.study.get(name, [np.nan] * studied), *data.test[name]]
        for name in ("participant", "recording", "is_old", "response")
    }
    both["image"] = [""] * studied + [f"{each}.jpg" for each in data.test["image"]]
    both["shown"] = [f"{each}.jpg" for each in data.study["image"]] + [""] * len(data.test["image"])
    options = {"fits": ["net"]}
    assert '"shown!="' in refused(regress, server, data, both, both, **options)
    result = regress(server, data, both, both, studied_where=["shown!="], **options)
    assert any(f"{studied} rows (first at" in note for note in result.notes)
    expected = regress(server, data, **options)
    assert means(result) == means(expected)
    assert_allclose(table(result, "fits")["r_squared"], table(expected, "fits")["r_squared"])


def test_repeated_trials_are_noted_and_responses_are_not_their_own_truth(server, data):
    twice = take(data.test, [*range(len(data.test["image"])), 0, 1])
    assert any("had that stimulus: 2 trials" in note for note in memory(server, twice).notes)
    assert not any("had that stimulus" in note for note in memory(server, data.test).notes)
    assert "both the responses" in refused(memory, server, data.test, response_column="is_old")
