"""ICA on simulated recordings, whose brain and eye signals are known apart."""

import numpy as np
import pytest

from tests.support.head import head
from tests.support.preprocessing import (
    Preprocessed,
    assert_close,
    blink_left,
    cut,
    put_epochs,
    put_recording,
    simulate,
)
from tests.support.server import JobError, Server


@pytest.fixture(scope="module")
def simulation():
    return simulate(np.random.default_rng(0), seconds=240)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("eog", [[], ["E1,E2"]])
def test_blinks_go_and_the_evoked_response_stays(server, seed, eog):
    made = simulate(np.random.default_rng(seed), channels=32, seconds=240)
    band = {"high_pass": 0.1, "low_pass": 30}
    ours = Preprocessed(server, made.put(server), ica=True, eog=eog, **band)
    brain = Preprocessed(server, made.put(server, made.brain), **band).samples
    assert blink_left(made, ours.samples, brain) < 0.1
    before, after = (cut(x[:-2], made.onsets, 0, 59).mean(0) for x in (brain, ours.samples))
    planted = made.evoked[:-2]
    assert np.vdot(after, planted) / np.vdot(before, planted) == pytest.approx(1, abs=0.1)
    summary = ours.table("ica")
    assert summary["converged"] == ["yes"]
    assert "of the mean blink" not in ours.notes
    assert summary["blinks"][0] == pytest.approx(len(made.blinks), abs=3)
    assert summary["blink_left"][0] < 0.1


def share_kept(made, cleaned, brain):
    """Of the planted response. `brain` is filtered as `cleaned` was."""
    lost = cut((brain - cleaned)[:-2], made.onsets, -10, 59).mean(0)
    lost = lost[:, 10:] - lost[:, np.r_[:10, 40:70]].mean(1, keepdims=True)
    return 1 - np.vdot(lost, made.evoked[:-2]) / np.vdot(made.evoked[:-2], made.evoked[:-2])


@pytest.mark.parametrize(("channels", "bipolar"), [(8, True), (16, False), (32, True)])
def test_a_response_at_the_frontal_pole_stays(server, channels, bipolar):
    """Unmixed from the scalp alone, a fifth of it stays at most."""
    made = head(np.random.default_rng(channels), channels, bipolar=bipolar)
    band = {"high_pass": 0.1, "low_pass": 30}
    brain = Preprocessed(server, made.put(server, made.brain), **band).samples
    ours = Preprocessed(server, made.put(server), ica=True, ica_iterations=150, **band).samples
    assert share_kept(made, ours, brain) == pytest.approx(1, abs=0.2)
    assert blink_left(made, ours, brain) < 0.05


def test_an_eogs_own_drift_does_not_enter_the_eeg(server):
    made = head(np.random.default_rng(0), 16)
    samples = made.samples
    samples[-2:] += 1e-3 * np.sin(np.linspace(0, 9, samples.shape[1]))
    for options in ({}, {"high_pass": 0.1}):
        ours = Preprocessed(server, made.put(server, samples), ica=True, **options)
        assert np.std((ours.samples - made.brain)[:-2], 1).max() < 20e-6  # The drift is 1 mV.
        assert ("Unmixed without the EOG" in ours.notes) == (not options)


def test_the_tables_show_the_eyes_own_fields(server, simulation):
    ours = Preprocessed(server, simulation.put(server), ica=True)
    components = ours.table("components")
    removed = [index for index, word in enumerate(components["removed"]) if word == "yes"]
    assert [components["eog"][index] for index in removed] == ["VEOG", "HEOG"]
    assert sum(components["variance"]) == pytest.approx(1)
    assert components["variance"] == sorted(components["variance"], reverse=True)
    weights = np.reshape(ours.table("weights")["weight"], (2, -1))
    fields = np.linalg.svd(simulation.eyes[:-2], full_matrices=False)[0][:, :2]
    assert np.linalg.norm(weights @ fields, axis=1) == pytest.approx(
        np.linalg.norm(weights, axis=1), rel=0.05
    )
    blink = ours.table("blink")
    channel = simulation.names.index(blink["channel"][0])
    expected = 1e6 * simulation.eyes[channel, simulation.blinks].mean()
    assert max(blink["amplitude"]) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("seed", [0, 1, 5, 6])  # The last three have bursts at the front.
@pytest.mark.parametrize("eog", [[], ["E1,E2,E1-E3"]])
def test_a_recording_without_blinks_loses_nothing(server, seed, eog):
    made = simulate(np.random.default_rng(seed))
    ours = Preprocessed(server, made.put(server, made.brain), ica=True, eog=eog)
    np.testing.assert_array_equal(ours.samples, made.brain.astype("f4"))
    assert "removed no component" in ours.notes


def test_blinks_are_found_by_an_eog_that_mostly_shows_other_things(server, simulation):
    samples = simulation.samples
    samples[-2] += 2.4 * simulation.eyes[-2, ::-1]  # Twitches that do not reach the scalp.
    ours = Preprocessed(server, simulation.put(server, samples), ica=True, eog=["VEOG"])
    components = ours.table("components")
    assert components["removed"].count("yes") == 1
    assert abs(components["r"][components["removed"].index("yes")]) < 0.5
    assert blink_left(simulation, ours.samples, simulation.brain) < 0.1


def test_blinks_leave_two_types_of_meg(server, simulation):
    types = {name: ["mag", "grad"][index % 2] for index, name in enumerate(simulation.names[:-2])}
    units = np.c_[[1e-8, 4e-7] * 8 + [1, 1]]
    types |= {"VEOG": "eog", "HEOG": "eog"}
    ours = Preprocessed(
        server, simulation.put(server, units * simulation.samples, types=types), ica=True
    )
    assert ours.table("ica")["rank"] == [16]
    assert blink_left(simulation, ours.samples / units, simulation.brain) < 0.1


@pytest.mark.parametrize("locked", [False, True])
def test_blinks_leave_short_epochs_and_a_note_tells_if_they_follow_the_events(
    server, simulation, locked
):
    rng = np.random.default_rng(0)
    brain = simulation.brain.reshape(18, -1, 50).swapaxes(0, 1)
    peaks = rng.uniform(*(42, 50) if locked else (-15, 65), (len(brain), 1, 1))
    lids = np.exp(-(((np.arange(50) - peaks) / 7) ** 2)) * (rng.random(peaks.shape) < 0.5)
    eyes = 150e-6 * np.c_[np.r_[0.7 * 0.75 ** np.arange(16), 1, 0]] * lids
    given = put_epochs(server, brain + eyes, 100, -0.1, types={"E17": "eog", "E18": "eog"})
    ours = Preprocessed(server, given, ica=True)
    assert ours.table("components")["removed"].count("yes") == 1
    assert abs(np.vdot((ours.samples - brain)[:, 0], eyes[:, 0])) < 0.1 * np.sum(eyes[:, 0] ** 2)
    assert ("time-locked to the events" in ours.notes) == locked
    assert locked or ours.table("ica")["blink_left"][0] < 0.1


def test_correlation_alone_would_take_brain_activity(server, simulation):
    given, options = simulation.put(server, simulation.brain), {"ica": True, "eog": ["E1"]}
    assert "Kept, although correlated" in Preprocessed(server, given, **options).notes
    ours = Preprocessed(server, given, correlation_only=True, **options).table("components")
    assert [word == "yes" for word in ours["removed"]] == [abs(r) >= 0.3 for r in ours["r"]]


def test_heavy_and_light_tailed_sources_are_recovered(server):
    rng = np.random.default_rng(0)
    sources = np.r_[rng.laplace(size=(3, 20_000)), rng.uniform(-2, 2, (3, 20_000))]
    mixing = rng.standard_normal((6, 6))
    given = put_recording(server, mixing @ sources, 100)
    ours = Preprocessed(server, given, ica=True, eog=["E1"], remove_components=["1,2,3,4,5,6"])
    weights = np.reshape(ours.table("weights")["weight"], (6, 6))
    match = np.abs(np.corrcoef(weights, mixing.T)[:6, 6:])
    assert match.max(0).min() > 0.995
    assert np.abs(ours.samples).max() < 1e-4


def test_flat_bad_and_doubled_channels_and_the_reference_lower_the_rank(server, simulation):
    samples = simulation.samples
    samples[4], samples[5], samples[6] = 1e-3, samples[7], 1e3 * samples[6]
    options = {"reference": ["average"], "bad": ["E7"]}
    given = simulation.put(server, samples)
    ours = Preprocessed(server, given, ica=True, **options)
    summary = ours.table("ica")
    assert (summary["channels"], summary["rank"]) == ([14], [12])
    assert summary["blink_left"][0] < 0.1
    np.testing.assert_array_equal(ours.samples[[4, 6]], samples[[4, 6]].astype("f4"))


def test_what_a_bad_event_covers_is_not_fitted(server, simulation):
    def components(size):
        samples = simulation.samples
        samples[3, 5400:5500] += size * np.hanning(100)
        given = put_recording(server, samples, 100, [(5000, "BAD_pull", 9)])
        return Preprocessed(server, given, ica=True, eog=["E1"], ica_components=5).table(
            "components"
        )

    assert components(1e-2)["variance"] == pytest.approx(components(0)["variance"], abs=1e-3)


def test_the_unit_does_not_matter(server, simulation):
    volts = Preprocessed(server, simulation.put(server), ica=True).samples
    micro = Preprocessed(server, simulation.put(server, 1e6 * simulation.samples), ica=True).samples
    assert_close(micro, 1e6 * volts, 1e-3)


def test_components_can_be_kept_and_a_fit_cut_short_says_so(server, simulation):
    given = simulation.put(server)
    first, second = Preprocessed(server, given, ica=True).table("ica")["removed"][0].split(", ")
    ours = Preprocessed(server, given, ica=True, keep_components=[f"p1:{first}"])
    assert ours.table("ica")["removed"] == [second]
    assert "of the mean blink" in ours.notes
    ours = Preprocessed(server, given, ica=True, ica_iterations=2)
    assert ours.table("ica")["converged"] == ["no"]
    assert "had not converged after 2 iterations" in ours.notes
    for options, message in [
        ({"remove_components": ["19"]}, "no component 19"),
        ({"bad": ["eog"]}, "is bad or flat"),
        ({"ica_step": 1000}, "10 samples for each"),
    ]:
        with pytest.raises(JobError, match=message):
            Preprocessed(server, given, ica=True, **options)


@pytest.mark.parametrize("window", [{}, {"tmin": -0.2, "tmax": 0.5, "reject": ["150uV"]}])
def test_threads_and_shards_change_no_bit(server, simulation, tmp_path, window):
    def digests(on):
        given = simulation.put(on, runs=[(f"p{index}", "1", 3000) for index in range(8)])
        result = Preprocessed(on, given, ica=True, high_pass=0.5, resample=80, **window).result
        return [output.digest for output in result.outputs], list(result.notes)

    with Server(tmp_path, "--shard-time=0.001", LIKENESS_THREADS=1) as sharding:
        assert digests(sharding) == digests(server)
