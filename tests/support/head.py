"""EEG from dipoles in a uniform head of radius 1, with x to the right, y to the nose and z up."""

import numpy as np

from tests.support.preprocessing import Simulation, background

EYES = np.array([[-0.35, 0.8, -0.5], [0.35, 0.8, -0.5]])
# Below and above the right eye, and beside each.
AROUND = np.array(
    [[0.35, 0.92, -0.8], [0.35, 0.98, -0.22], [-0.65, 0.75, -0.5], [0.65, 0.75, -0.5]]
)
FRONTAL_POLE, MIDFRONTAL = (0, 0.7, 0.05), (0, 0.5, 0.45)


def head(rng, channels=32, seconds=240, source=FRONTAL_POLE, size=6e-6, bipolar=True, rate=100):
    """A response of one sign from `source`, among 150 other dipoles, blinks and glances."""
    height = np.linspace(-0.05, 0.98, channels)
    angle = np.arange(channels) * np.pi * (3 - 5**0.5)
    cap = np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.sin(angle), np.cos(angle)], height]
    sites = np.r_[cap[np.argsort(-cap[:, 1])], AROUND, [[0.85, -0.25, -0.5]]]

    def field(place, moment):
        away = sites - place
        volts = away @ moment / np.linalg.norm(away, axis=1) ** 3
        *scalp, below, above, left, right = volts[:-1] - volts[-1]  # Against a mastoid.
        return np.r_[scalp, above - below if bipolar else below, right - left]

    def peaking(at, pattern):
        return at * pattern / np.abs(pattern[:-2]).max()

    places = rng.standard_normal((150, 3))
    places *= 0.7 / np.linalg.norm(places, axis=1, keepdims=True)
    places[:, 2] = np.abs(places[:, 2])
    samples = seconds * rate
    mixing = np.transpose([field(at, at + 0.4 * rng.standard_normal(3)) for at in places])
    brain = mixing @ background(rng, len(places), samples, rate, 0.5)
    brain = 10e-6 * brain / np.median(brain.std(1)) + 1e-6 * rng.standard_normal(brain.shape)

    onsets = np.arange(2 * rate, samples - 3 * rate, 2 * rate)
    onsets += rng.integers(0, rate // 2, len(onsets))
    wave = np.r_[np.hanning(rate * 3 // 10), np.zeros(rate * 3 // 10)]
    evoked = np.outer(peaking(size, field(np.array(source), np.array(source))), wave)
    for at in onsets:
        brain[:, at : at + len(wave)] += evoked

    blinks = np.cumsum(rng.uniform(1.5, 6, seconds) * rate).astype(int)
    blinks = blinks[blinks < samples - rate]
    lids = np.zeros(samples)
    lids[blinks] = rng.uniform(0.7, 1.3, len(blinks))
    lids = np.convolve(lids, np.hanning(rate * 3 // 10 | 1), "same")
    gaze = rng.standard_normal(samples)[np.cumsum(rng.random(samples) < 0.7 / rate)]
    upwards, sideways = (sum(field(eye, way) for eye in EYES) for way in ([0, 0.4, 1], [1, 0, 0]))
    eyes = np.outer(peaking(120e-6, upwards), lids) + np.outer(peaking(10e-6, sideways), gaze)
    return Simulation(rate, brain, eyes, blinks, onsets, evoked)
