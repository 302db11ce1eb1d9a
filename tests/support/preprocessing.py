"""Simulated recordings, and calls of `preprocess`."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from tests.support.messages import values_of
from tests.support.server import columns

UNITS = {"eeg": "V", "eog": "V", "mag": "T", "grad": "T/m"}


def column(name, values):
    kind = "texts" if len(values) and isinstance(values[0], str) else "numbers"
    return {"name": name, kind: list(values)}


def table_input(**values):
    return {"value": {"table": {"columns": [column(*each) for each in values.items()]}}}


def describe_channels(dimension, names, types, bad):
    """`types` and `bad` map names to a type and to a participant. Channels are E1, E2 and so on."""
    names = names or [f"E{index + 1}" for index in range(dimension["size"])]
    kinds = [(types or {}).get(name, "eeg") for name in names]
    dimension["labels"] = names
    dimension["attributes"] = [
        column("type", kinds),
        column("unit", [UNITS.get(kind, "") for kind in kinds]),
        column("bad_in", [(bad or {}).get(name, "") for name in names]),
    ]


def put_recording(
    server, samples, rate, events=(), runs=None, names=None, types=None, bad=None, **more
):
    """Events are (sample, name[, seconds]), and runs are (participant, name, samples)."""
    given = server.put_array(samples, ["channel", "time"])
    channel, time = given["value"]["array"]["dimensions"]
    describe_channels(channel, names, types, bad)
    runs = runs or [("p1", "1", samples.shape[1])]
    starts = np.cumsum([0] + [run[2] for run in runs])
    at = np.array([event[0] for event in events], int)
    rows = {
        "sample": at,
        "onset": (at - starts[np.searchsorted(starts, at, "right") - 1]) / rate,
        "duration": [(*event, 0)[2] for event in events],
        "name": [event[1] for event in events],
    }
    time["timing"] = {
        "rate": rate,
        "runs": [{"participant": who, "name": name, "samples": size} for who, name, size in runs],
        "events": table_input(**rows, **more)["value"]["table"],
    }
    return given


def put_epochs(server, samples, rate, start, types=None, **attributes):
    given = server.put_array(samples, ["trial", "channel", "time"])
    trial, channel, time = given["value"]["array"]["dimensions"]
    trial["attributes"] = [column(*each) for each in attributes.items()]
    describe_channels(channel, None, types, None)
    time["timing"] = {"rate": rate, "start": start}
    return given


class Preprocessed:
    def __init__(self, server, *recordings, **options):
        self.server = server
        self.result = server.run("Preprocess", recordings=recordings, **options)
        self.dimensions = {each.name: each for each in self.result.outputs[0].data.array.dimensions}
        self.timing = self.dimensions["time"].timing
        self.notes = "\n".join(self.result.notes)

    @property
    def samples(self):
        return self.server.read_array(self.result.outputs[0]).astype(float)

    def attributes(self, dimension):
        return values_of(self.dimensions[dimension].attributes)

    def table(self, name):
        return columns(next(each for each in self.result.outputs if each.name == name))


def assert_close(ours, expected, share=1e-6):
    """To single precision, at the scale of the largest sample."""
    np.testing.assert_allclose(ours, expected, rtol=0, atol=share * np.abs(expected).max())


def cut(samples, at, first, last):
    return np.stack([samples[:, each + first : each + last + 1] for each in at])


def background(rng, sources, samples, rate, gaussian):
    """Signals with a 1/f spectrum. The share `gaussian` are that, and the others wax and wane."""
    frequencies = fft.rfftfreq(samples, 1 / rate)

    def coloured(gains):
        signals = fft.irfft(fft.rfft(rng.standard_normal((sources, samples))) * gains, samples)
        return signals / signals.std(1, keepdims=True)

    alpha = rng.uniform(0, 1, (sources, 1)) * np.exp(-((frequencies - 10) ** 2))
    signals = coloured(np.maximum(frequencies, 0.5) ** -0.5 + alpha)
    depth = rng.uniform(0.1, 0.45, (sources, 1)) * (rng.random((sources, 1)) >= gaussian)
    signals *= np.exp(depth * coloured(np.exp(-frequencies)))
    return signals / signals.std(1, keepdims=True)


@dataclass
class Simulation:
    """The last two channels are VEOG and HEOG, and the first ones are at the front."""

    rate: int
    brain: np.ndarray  # With the evoked response.
    eyes: np.ndarray
    blinks: np.ndarray
    onsets: np.ndarray
    evoked: np.ndarray  # [channel, time], over 0.6 s.

    @property
    def samples(self):
        return self.brain + self.eyes

    @property
    def names(self):
        return [f"E{index + 1}" for index in range(len(self.brain) - 2)] + ["VEOG", "HEOG"]

    def put(self, server, samples=None, **options):
        return put_recording(
            server,
            (self.samples if samples is None else samples).astype("f4"),
            self.rate,
            [(at, "face") for at in self.onsets],
            **{"names": self.names, "types": {"VEOG": "eog", "HEOG": "eog"}} | options,
        )


def simulate(rng, channels=16, seconds=120, rate=100, gaussian=0.5, sources=None):
    """Sources with smooth fields, sensor noise, an evoked response, blinks and glances."""
    samples, sources = seconds * rate, sources or channels
    places = np.c_[np.linspace(1, -1, channels), rng.uniform(-1, 1, channels)]
    places = np.r_[places, [[1.3, 0], [1.2, 0.8]]]

    def field(centre, width):
        return np.exp(-((places - centre) ** 2).sum(1) / (2 * width**2))

    fields = [field(rng.uniform(-1, 1, 2), rng.uniform(0.15, 0.5)) for _ in range(sources)]
    mixing = np.transpose(fields) * rng.uniform(0.4, 1.6, sources)
    brain = mixing @ background(rng, sources, samples, rate, gaussian)
    brain = 10e-6 * brain / np.median(brain.std(1)) + 1e-6 * rng.standard_normal(brain.shape)

    onsets = np.arange(2 * rate, samples - 3 * rate, 2 * rate)
    onsets += rng.integers(0, rate // 2, len(onsets))
    wave = np.sin(np.linspace(0, 3 * np.pi, rate * 6 // 10)) * np.hanning(rate * 6 // 10)
    evoked = 8e-6 * np.outer(field([-0.4, 0], 0.7), wave)
    for at in onsets:
        brain[:, at : at + len(wave)] += evoked

    blinks = np.cumsum(rng.uniform(1.5, 6, seconds) * rate).astype(int)
    blinks = blinks[blinks < samples - rate]
    lids = np.zeros(samples)
    lids[blinks] = rng.uniform(100e-6, 200e-6, len(blinks))
    lids = np.convolve(lids, np.hanning(rate * 3 // 10 | 1), "same")
    gaze = rng.normal(0, 30e-6, samples)[np.cumsum(rng.random(samples) < 0.7 / rate)]
    vertical, sideways = 0.7 * field([1.3, 0], 0.8), 0.5 * places[:, 1] * field([1.2, 0], 0.9)
    vertical[-2:], sideways[-2:] = (1, 0.1), (0, 1)
    eyes = np.outer(vertical, lids) + np.outer(sideways, gaze)
    return Simulation(rate, brain, eyes, blinks, onsets, evoked)


def blink_left(simulation, cleaned, brain):
    """The mean blink's peak in the EEG, over that before. `brain` is filtered as `cleaned` was."""
    half = simulation.rate // 2

    def peak(samples):
        mean = cut(samples[:-2], simulation.blinks, -half, half).mean(0)
        return np.abs(mean - mean[:, : half // 5].mean(1, keepdims=True)).max()

    return peak(cleaned - brain) / peak(simulation.eyes)
