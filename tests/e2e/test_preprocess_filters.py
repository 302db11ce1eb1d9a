"""Filters, resampling and references."""

import numpy as np
import pytest
from scipy import signal

from tests.support.messages import values_of
from tests.support.preprocessing import Preprocessed, assert_close, put_epochs, put_recording
from tests.support.server import JobError

FILTERS = {
    "band": (250, {"high_pass": 1, "low_pass": 30}),
    "longer_than_the_run": (250, {"high_pass": 0.1, "low_pass": 30}),
    "high": (512, {"high_pass": 12}),
    "low_near_nyquist": (128, {"low_pass": 60}),
    "notches": (500, {"notch": [100, 50]}),
    "down": (512, {"resample": 100}),
    "up": (100, {"resample": 256}),
    "all": (600.615, {"high_pass": 0.5, "low_pass": 80, "notch": [60], "resample": 200}),
}


def noise(*shape, seed=0):
    return 1e-5 * (np.random.default_rng(seed).standard_normal(shape) + 3)


def convolved(samples, rate, transitions, pad):
    """The design that MNE documents, from (start, end, sign) in Hz: SciPy's windowed low-passes."""
    out = samples * (transitions[-1][2] < 0)
    for start, end, sign in transitions:
        length = round(3.3 * rate / (end - start)) | 1
        taps, reach = (
            signal.firwin(length, (start + end) / 2, fs=rate),
            min(length, len(samples) - 1),
        )
        out += sign * signal.fftconvolve(np.pad(samples, reach, **pad), taps, "same")[reach:-reach]
    return out


def by_scipy(samples, rate, pad, high_pass=None, low_pass=None, notch=(), resample=None):
    band = [(high_pass - min(max(high_pass / 4, 2), high_pass), high_pass, -1)] if high_pass else []
    band += [(low_pass, min(low_pass + max(low_pass / 4, 2), rate / 2), 1)] if low_pass else []
    stops = [(each * 399 / 400, each * 401 / 400) for each in sorted(notch)]
    notches = [each for a, b in stops for each in [(a - 0.5, a, 1), (b, b + 0.5, -1)]]
    for transitions in filter(None, (band, notches)):
        samples = convolved(samples, rate, transitions, pad)
    if not resample:
        return samples
    size, ratio = len(samples), resample / rate
    padded = 1 << (size + 2 * min(size // 8, 100) - 1).bit_length()
    lead = (padded - size) // 2
    whole = signal.resample(
        np.pad(samples, (lead, padded - size - lead), **pad), round(padded * ratio)
    )
    return whole[round(lead * ratio) :][: round(size * ratio)]


@pytest.mark.parametrize("case", FILTERS)
def test_samples_are_scipys_with_mnes_design(server, case):
    (rate, options), samples = FILTERS[case], noise(1, 5003)
    ours = Preprocessed(server, put_recording(server, samples, rate), **options)
    pad = {"mode": "reflect", "reflect_type": "odd"}
    assert_close(ours.samples[0], by_scipy(samples[0], rate, pad, **options))
    assert ours.timing.rate == options.get("resample", rate)
    assert ("longer than" in ours.notes) == (case == "longer_than_the_run")


def test_epochs_are_padded_with_their_edges(server):
    samples, options = noise(3, 1, 301), {"low_pass": 20, "resample": 80}
    ours = Preprocessed(server, epochs=[put_epochs(server, samples, 200, -0.5)], **options)
    assert_close(ours.samples[2, 0], by_scipy(samples[2, 0], 200, {"mode": "edge"}, **options))
    assert (ours.timing.rate, ours.timing.start) == (80, -0.5)


@pytest.mark.parametrize("mark", ["boundary", "EDGE boundary", "New Segment/", None])
def test_no_filter_crosses_a_break_or_a_run(server, mark):
    samples = noise(2, 1900)
    samples[:, 700:] += 1e-3
    parts = [put_recording(server, part, 100) for part in np.split(samples, [700], 1)]
    alone = np.hstack([Preprocessed(server, part, high_pass=1).samples for part in parts])
    joined = {"events": [(700, mark)]} if mark else {"runs": [("a", "1", 700), ("b", "1", 1200)]}
    ours = Preprocessed(server, put_recording(server, samples, 100, **joined), high_pass=1)
    assert_close(ours.samples, alone)


def test_only_brain_channels_are_filtered_unless_others_are_named(server):
    samples = noise(3, 900).astype("f4")
    given = put_recording(server, samples, 100, types={"E2": "eog", "E3": "stim"})
    for also, changed in ([], [1, 0, 0]), (["eog"], [1, 1, 0]):
        ours = Preprocessed(server, given, low_pass=10, also_filter=also).samples
        assert list((ours != samples).any(1)) == changed
    with pytest.raises(JobError, match='"E3" is a stimulus channel'):
        Preprocessed(server, given, low_pass=10, also_filter=["E3"])


def test_resampling_moves_events_within_their_runs_and_keeps_codes(server):
    samples = noise(2, 2002)
    samples[1] = 0
    samples[1, [103, 1000, 1407]] = 5, 6, 7
    events = [(103, "5"), (1000, "6"), (1407, "7")]
    runs = [("a", "1", 1001), ("a", "2", 1001)]
    given = put_recording(server, samples, 400, events, runs, types={"E2": "stim"})
    ours = Preprocessed(server, given, resample=100)
    assert [run.samples for run in ours.timing.runs] == [250, 250]
    assert values_of(ours.timing.events.columns)["sample"] == [26, 249, 250 + 102]
    assert list(ours.samples[1][ours.samples[1] != 0]) == [5, 6, 7]


def test_inputs_join_by_participant_and_by_channel_name(server):
    first, second, third = noise(3, 400), noise(3, 600, seed=1), noise(2, 500, seed=2)
    ours = Preprocessed(
        server,
        put_recording(server, third, 100, [(7, "c")], [("p10", "1", 500)]),
        put_recording(server, first, 100, [(5, "a")], [("p2", "1", 400)]) | {"label": "x"},
        put_recording(server, second[::-1], 100, [(6, "b")], [("p2", "1", 600)], ["E3", "E2", "E1"])
        | {"label": "y"},
    )
    assert_close(ours.samples, np.hstack([first, second, np.r_[third, np.zeros((1, 500))]]))
    runs = [(run.participant, run.name) for run in ours.timing.runs]
    assert runs == [("p2", "x"), ("p2", "y"), ("p10", "1")]
    assert values_of(ours.timing.events.columns)["sample"] == [5, 406, 1007]
    assert ours.attributes("channel")["bad_in"] == ["", "", "p10"]
    assert 'lacks "E3"' in ours.notes


def test_the_average_reference_leaves_out_bad_flat_and_other_channels(server):
    samples = noise(7, 500)
    samples[1] = 2e-3
    given = put_recording(server, samples, 100, bad={"E1": "p1"})
    ours = Preprocessed(server, given, reference=["average"], retype=["E7=eog"], bad=["p1:e3"])
    samples[3:6] -= samples[3:6].mean(0)
    assert_close(ours.samples, samples, 1e-7)
    assert ours.table("channels")["status"] == ["bad", "flat", "bad"]
    assert ours.attributes("channel")["bad_in"] == ["p1"] * 3 + [""] * 4
    assert 'marked bad: "E2"' in ours.notes


def test_linked_mastoids_may_include_the_online_reference(server):
    samples = noise(3, 500)
    options = {"reference": ["E3,M1"], "online_reference": "M1"}
    ours = Preprocessed(server, put_recording(server, samples, 100), **options)
    assert_close(ours.samples, np.r_[samples, np.zeros((1, 500))] - samples[2] / 2)
    assert not ours.notes


def test_a_reference_of_another_type_is_filtered_with_the_eeg(server):
    samples = noise(2, 900)
    given = put_recording(server, samples, 100, types={"E2": "eog"})
    ours = Preprocessed(server, given, high_pass=2, reference=["E2"])
    difference = put_recording(server, samples[:1] - samples[1:], 100)
    assert_close(ours.samples[:1], Preprocessed(server, difference, high_pass=2).samples)


def test_nan_is_refused_with_its_place_unless_in_a_bad_channel_or_a_gap(server):
    samples = noise(2, 1000)
    samples[1, 650] = np.nan
    runs = [("a", "1", 400), ("a", "2", 600)]
    given = put_recording(server, samples, 100, runs=runs)
    with pytest.raises(JobError, match=r'"a": The channel "E2" is NaN at 2.5 s .* of run "2"'):
        Preprocessed(server, given, low_pass=20)
    gap = put_recording(server, samples, 100, [(640, "BAD_ACQ_SKIP", 0.2)], runs)
    for source, bad in (given, ["E2"]), (gap, []):
        ours = Preprocessed(server, source, low_pass=20, bad=bad)
        assert np.isfinite(ours.samples).all()
        assert "Set to zero" in ours.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"low_pass": 50}, "below 50 Hz"),
        ({"high_pass": 30, "low_pass": 1}, "must be below the low-pass"),
        ({"low_pass": 50 - 1e-9}, "would be longer"),
        ({"notch": [50]}, "half the sampling rate"),
        ({"notch": [20, 20.5]}, "overlaps"),
        ({"notch": [np.nan]}, "finite"),
        ({"retype": ["E1=eye"]}, "no type of channel"),
        ({"bad": ["E9"]}, 'No channel has the name or type "E9"'),
        ({"bad": ["p2:E1"]}, '"p2" is no participant'),
        ({"bad": ["E1"], "reference": ["E1"]}, "is bad or flat"),
        ({"ica": True}, "EOG channel, and there is none"),
        ({"eog": ["E1"]}, "without --ica"),
        ({"reject": ["100uV"]}, "need both --tmin and --tmax"),
        ({"tmin": 0, "tmax": 1}, "no event with a condition"),
    ],
)
def test_refusals(server, options, message):
    with pytest.raises(JobError, match=message):
        Preprocessed(server, put_recording(server, noise(2, 300), 100), **options)


def test_inputs_at_two_rates_need_resampling_and_twins_are_refused(server):
    slow, fast = (put_recording(server, noise(1, rate * 4), rate) for rate in (100, 200))
    with pytest.raises(JobError, match="--resample"):
        Preprocessed(server, slow, fast)
    assert Preprocessed(server, slow, fast, resample=100).samples.shape == (1, 800)
    with pytest.raises(JobError, match="the same samples"):
        Preprocessed(server, slow, slow)
