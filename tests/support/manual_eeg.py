"""Small simulated EEG files, under the names that the manual uses."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from examples.simulation.bids import blinks
from examples.simulation.eeg import CONDITIONS, MICROVOLT, Sampling, simulate_epochs
from examples.simulation.files import write_csv
from tests.support import eeg_writers
from tests.support.eeg_import import brainvision, write_files

PEOPLE = [f"S{number:02}" for number in range(1, 7)]
SAMPLING = Sampling(channels=10, rate=100, start=-0.2, samples=100)
CHANNELS = [f"EEG{number:03}" for number in range(53, 63)]
CODES = (5, 6, 7, 13, 14, 15, 17, 18, 19)  # Of CONDITIONS.
REST = 200  # The samples before the first trial, and after the last.


def trials(rng, conditions=9, each=16):
    rdm = squareform(pdist(np.random.default_rng(0).normal(size=(conditions, 3)), "sqeuclidean"))
    return simulate_epochs(rdm, np.full(conditions, each), rng, 0.3, sampling=SAMPLING, runs=2)


def recording(stem, epochs, chosen, rng):
    """BrainVision's three files, with blinks, an eye channel and numbered markers."""
    eeg = np.pad(np.hstack(list(epochs.volts[chosen])) / MICROVOLT, ((0, 0), (REST, REST)))
    signals = np.vstack([eeg, rng.normal(0, 10, eeg.shape[1])])
    reach = np.append(0.6 * np.exp(-np.arange(len(CHANNELS)) / 3), 1)
    signals += np.outer(reach, blinks(eeg.shape[1], SAMPLING.rate, rng))
    first = REST + round(-SAMPLING.start * SAMPLING.rate)
    markers = [
        (first + trial * SAMPLING.samples, "Stimulus", f"S{CODES[condition]:3}")
        for trial, condition in enumerate(epochs.conditions[chosen])
    ]
    return brainvision(stem, signals, [*CHANNELS, "VEOG"], markers, SAMPLING.rate)


def write_runs(folder, rng):
    for person in PEOPLE:
        epochs = trials(rng)
        for run in (1, 2):
            write_files(
                folder, recording(f"eeg/{person}_run{run}", epochs, epochs.runs == run, rng)
            )
    write_csv(folder / "codes.csv", ["code", "condition"], zip(CODES, CONDITIONS, strict=True))


def write_bids(folder, rng):
    for number in range(1, 7):
        stem = f"bids/sub-{number:02}/eeg/sub-{number:02}_task-faces_eeg"
        write_files(folder, recording(stem, trials(rng), slice(None), rng))


def write_epochs(folder, rng, names=("face", "house", "face_recalled", "house_recalled")):
    """MNE's files, one for each participant."""
    channels = [eeg_writers.channel(name) for name in CHANNELS]
    ids = ";".join(f"{name}:{code}" for code, name in enumerate(names, 1))
    for person in PEOPLE:
        epochs = trials(rng, len(names))
        block = eeg_writers.fif_epochs(epochs.volts, epochs.conditions + 1, ids, first=-20)
        content = eeg_writers.fif(channels, block, rate=SAMPLING.rate)
        write_files(folder, {f"epochs/{person}-epo.fif": content})


def write_plain_epochs(folder, rng):
    epochs = trials(rng, 2, 30)
    np.save(folder / "x.npy", epochs.volts / MICROVOLT)
    rows = [("ab"[condition], trial % 3) for trial, condition in enumerate(epochs.conditions)]
    write_csv(folder / "y.csv", ["condition", "fold"], rows)
