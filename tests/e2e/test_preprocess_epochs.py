"""Conditions, epochs, baselines and rejection. Expected values are cut out with NumPy."""

import numpy as np
import pytest

from tests.support.messages import values_of
from tests.support.preprocessing import (
    Preprocessed,
    assert_close,
    cut,
    put_epochs,
    put_recording,
    table_input,
)
from tests.support.server import JobError

WINDOW = {"tmin": -0.1, "tmax": 0.3}


def noise(*shape):
    return np.random.default_rng(0).uniform(-2e-5, 2e-5, shape)


def test_epochs_are_the_samples_around_events_less_their_baseline(server):
    samples, at = noise(3, 1000), [50, 200, 530, 800]
    given = put_recording(
        server,
        samples,
        100,
        list(zip(at, ["5", "17", "6", "99"], strict=True)),
        [("a", "1", 500), ("b", "7", 500)],
        types={"E2": "eog", "E3": "stim"},
        rt=[0.4, 0.5, 0.6, 0.7],
        run=["x"] * 4,
    )
    events = ["familiar=5,6,7", "scrambled=17"]
    ours = Preprocessed(server, given, events=events, baseline="start,0", **WINDOW)
    expected = cut(samples, at[:3], -10, 30)
    expected[:, :2] -= expected[:, :2, :11].mean(2, keepdims=True)
    assert_close(ours.samples, expected)
    assert (ours.timing.rate, ours.timing.start) == (100, -0.1)
    assert ours.attributes("trial") == {
        "participant": ["a", "a", "b"],
        "run": ["1", "1", "7"],
        "condition": ["familiar", "scrambled", "familiar"],
        "event": ["5", "17", "6"],
        "sample": [50, 200, 30],
        "onset": [0.5, 2, 0.3],
        "duration": [0, 0, 0],
        "rt": [0.4, 0.5, 0.6],
        "original_run": ["x"] * 3,
    }
    for note in 'No event is "7"', '1 event (1 of "99")', '"b": No trial is left of "scrambled"':
        assert note in ours.notes


NAMES = ["Stimulus/S  1", "Stimulus/S 12", "Response/R  1", "bad", "BAD_move"]
COLUMNS = {"trial_type": ["face", "house", "n/a", "face", ""], "value": [5, 6, 256, 7, np.nan]}


@pytest.mark.parametrize(
    ("options", "conditions"),
    [
        ({}, NAMES[:3]),
        ({"events": ["a=S1", "b=12"]}, ["a", "b"]),
        ({"events": ["Stim*", "unpleasant=bad"]}, [*NAMES[:2], "unpleasant"]),
        ({"events": ["x=5,7", "y=6.0"]}, ["x", "y", "x"]),
        ({"condition_columns": ["trial_type", "value"]}, ["face_5", "house_6"]),
        ({"condition_columns": ["trial_type"], "events": ["f=face"]}, ["f", "f"]),
        ({"recode": table_input(value=[6, 5], condition=["y", "x"], why=["", ""])}, ["x", "y"]),
        ({"recode": table_input(trigger=["R1"], condition=["press"])}, ["press"]),
        ({"recode": table_input(why=["key"], TriggerNo=["R1"], condition=["press"])}, ["press"]),
        ({"recode": table_input(why=["key"], Code=["R1"], condition=["press"])}, ["press"]),
    ],
)
def test_recoding(server, options, conditions):
    events = [(100 * index + 50, name) for index, name in enumerate(NAMES)]
    given = put_recording(server, noise(1, 600), 100, events, **COLUMNS)
    ours = Preprocessed(server, given, **WINDOW, **options)
    assert ours.attributes("trial")["condition"] == conditions


def test_conditions_given_to_a_recording_serve_when_it_is_cut_later(server):
    given = put_recording(server, noise(1, 600), 100, [(50, "1"), (150, "2"), (250, "3")])
    first = Preprocessed(server, given, events=["a=1", "b=3"])
    assert values_of(first.timing.events.columns)["condition"] == ["a", "", "b"]
    second = Preprocessed(server, {"digest": first.result.outputs[0].digest}, **WINDOW)
    assert second.attributes("trial")["condition"] == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"events": ["a=1"]}, 'could mean "Response/R  1" and "Stimulus/S  1"'),
        ({"events": ["a=S1", "b=Stim*"]}, 'both "a" and "b"'),
        ({"events": ["a=S1", "b=S99"]}, 'No event is "S99"'),
        ({"condition_columns": ["trialtype"]}, 'Did you mean "trial_type"'),
        ({"recode": table_input(value=[5])}, 'a column "condition"'),
        ({"reject": ["100"]}, 'needs a unit that fits "E1", as in "100uV"'),
        ({"reject": ["1e-4"]}, "needs a unit"),
        ({"reject": ["4000fT"]}, "needs a unit"),
        ({"reject": ["-5uV"]}, "is no limit"),
        ({"reject": ["1nV"]}, "Every trial was dropped: 3 by the rule .amplitude"),
        ({"tmin": -100, "tmax": 300}, "in seconds"),
        ({"baseline": "-200,0"}, "must lie within the epochs"),
        ({"baseline": "0"}, "is no baseline"),
        ({"tmin": 0, "baseline": "start,0"}, "fewer than two samples"),
        ({"tmin": 1}, "before tmin"),
    ],
)
def test_refusals(server, options, message):
    events = [(100 * index + 50, name) for index, name in enumerate(NAMES)]
    given = put_recording(server, noise(1, 600), 100, events, **COLUMNS)
    with pytest.raises(JobError, match=message):
        Preprocessed(server, given, **WINDOW | options)


def test_each_dropped_trial_counts_under_its_rule(server):
    samples = noise(4, 2000)
    samples[0, 630] = samples[1, 731] = 130e-6  # On an epoch's last sample, and just after one.
    samples[2, 800] = 1  # In a bad channel.
    samples[3, [900, 1000]] = 200e-6, 300e-6
    samples[0, 1090:1131] = 0
    at = [9, 10, 10, 200, 310, 400, 510, 600, 700, 800, 900, 1000, 1100, 1969, 1970]
    marks = [(230, "boundary", 60), (300, "boundary"), (380, "bad_move", 0.11), (490, "BAD", 0.1)]
    events = sorted([(each, "go") for each in at] + marks)
    given = put_recording(server, samples, 100, events, types={"E4": "eog"}, bad={"E3": "p1"})
    limits = {"reject": ["eog=0.25mV", "100 µV"], "reject_flat": ["1uV"]}
    ours = Preprocessed(server, given, **WINDOW, **limits)
    kept = [10, 310, 510, 700, 800, 900, 1969]
    assert ours.attributes("trial")["sample"] == kept
    assert_close(ours.samples, cut(samples, kept, -10, 30))
    counts = {"repeated": 1, "outside": 2, "boundary": 1, "annotated": 1, "amplitude": 2, "flat": 1}
    row = {"participant": "p1", "condition": "go", "events": 15, **counts, "kept": 7}
    assert ours.table("trials") == {name: [value] for name, value in row.items()}
    assert ours.table("dropped")["onset"] == [0.09, 0.1, 2, 4, 6, 10, 11, 19.7]
    assert ours.table("dropped")["cause"][4] == f"E1: {np.ptp(samples[0, 590:631]) * 1e6:.5g} µV"
    assert ours.table("channels")["rejections"] == [2, 0, 1]
    assert Preprocessed(server, given, keep_annotated=True, **WINDOW).table("trials")["kept"] == [
        11
    ]


def test_imported_epochs_are_referenced_corrected_cropped_and_rejected(server):
    samples = noise(6, 4, 50)
    samples[1, 0, 30] = samples[2, 0, 45] = 1e-3  # The second is cropped away.
    samples[4, 1] = 0
    given = put_epochs(
        server, samples, 100, -0.2, participant=["b"] * 3 + ["a"] * 3, condition=list("xyxyxz")
    )
    options = {"tmin": 0, "tmax": 0.2, "baseline": "-0.2,-0.1", "reject": ["200uV"]}
    options |= {"retype": ["E4=misc"], "reference": ["average"], "events": ["first=x", "y"]}
    ours = Preprocessed(server, epochs=[given], **options)
    for trial, good in enumerate([[0, 1, 2]] * 4 + [[0, 2]]):
        samples[trial, good] -= samples[trial, good].mean(0)
    samples[:, :3] -= samples[:, :3, :11].mean(2, keepdims=True)
    assert_close(ours.samples, samples[[3, 4, 0, 2], :, 20:41])
    assert ours.timing.start == 0
    assert ours.attributes("trial") == {
        "participant": list("aabb"),
        "condition": ["y", "first", "first", "first"],
        "original_condition": list("yxxx"),
    }
    assert ours.table("dropped")["trial"] == [2]
    assert '"a": Flat in some trials' in ours.notes
    assert '1 trial (1 of "z")' in ours.notes


def test_epochs_without_attributes_or_a_rate_pass_through(server):
    samples = noise(3, 2, 60)
    given = server.put_array(samples, ["trial", "channel", "time"])
    assert_close(Preprocessed(server, given, reject=["1"]).samples, samples)
    with pytest.raises(JobError, match="is not known"):
        Preprocessed(server, given, reject=["100uV"])
    with pytest.raises(JobError, match="--rate"):
        Preprocessed(server, given, low_pass=10)
