"""Runs the manual's blocks that need a peer, and the calls in the tables of docs/peers.md."""

import likeness
import mne
import numpy as np
import pandas as pd
import pingouin
import pytest
import rsatoolbox as rsa
from neurora import corr_cal_by_rdm, rdm_cal, rdm_corr, stuff
from rsatoolbox.data import noise
from rsatoolbox.rdm import calc_rdm
from scipy.spatial.distance import pdist, squareform

from tests.support.manual import NEEDS_PEERS, PAGES, ROOT, blocks_of
from tests.support.manual_runs import reader_of_the_manual

pytestmark = pytest.mark.filterwarnings("ignore::likeness.Note")
PAGE = (ROOT / "docs/peers.md").read_text()
CONDITIONS = list("abcdef")


@pytest.fixture
def ours(server):
    """Evaluates one of the page's calls, with any further cells of it as more arguments."""

    def call(shown, *options, **variables):
        assert all(f"`{cell}`" in PAGE for cell in (shown, *options))
        return eval(", ".join([shown[:-1], *options]) + ")", {"lk": lk, **variables})

    with likeness.Client(f"unix:{server.socket}") as lk:
        yield call


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def squares(rng, *leading):
    rdms = [squareform(pdist(rng.normal(size=(8, 4)))) for _ in np.ndindex(*leading)]
    return np.reshape(rdms, (*leading, 8, 8))


def assert_close(result, expected, **tolerance):
    np.testing.assert_allclose(result.array.squeeze(), np.squeeze(expected), **tolerance)


def as_epochs(volts):
    """From NeuroRA's [condition, trial, channel, time] of one participant."""
    codes = np.repeat(np.arange(len(volts)), volts.shape[1]) + 1
    events = np.column_stack([np.arange(len(codes)) * 100, 0 * codes, codes])
    info = mne.create_info(volts.shape[2], 100, "eeg")
    ids = {name: code for code, name in enumerate(CONDITIONS[: len(volts)], 1)}
    return mne.EpochsArray(np.concatenate(volts), info, events, event_id=ids)


def test_pages_that_need_the_peers_run(tmp_path):
    pages = [it for it in PAGES if any(block.mark == NEEDS_PEERS for block in blocks_of(it))]
    assert pages
    with reader_of_the_manual(tmp_path, with_peers=True) as read:
        for page in pages:
            read(page)


def test_calls_make_rsatoolboxs_rdms(ours, rng):
    x = rng.normal(size=(24, 9))
    trials = pd.DataFrame({"cond": CONDITIONS * 4, "run": np.repeat(range(4), 6)})
    data = rsa.data.Dataset(x, obs_descriptors=trials.to_dict("list"))
    plain = rsa.data.Dataset(x)
    for method, call in {
        "correlation": 'lk.rdm(x, distance="correlation")',
        "euclidean": 'lk.rdm(x, distance="mahalanobis", noise="identity")',
    }.items():
        assert_close(ours(call, x=x), calc_rdm(plain, method).dissimilarities)
        grouped = ours(call, 'observations=trials, group_by="cond"', x=x, trials=trials)
        assert_close(grouped, calc_rdm(data, method, "cond").dissimilarities)
    precision = noise.prec_from_unbalanced(data, "cond")
    crossnobis = ours(
        'lk.rdm(x, observations=trials, group_by="cond", distance="crossnobis",'
        ' fold_column="run", pooled_noise=True)',
        x=x,
        trials=trials,
    )
    assert_close(crossnobis, calc_rdm(data, "crossnobis", "cond", precision, "run").dissimilarities)


def test_calls_transform_and_compare_as_rsatoolbox_does(ours, rng):
    rdms, b = rsa.rdm.RDMs(squares(rng, 5)), rsa.rdm.RDMs(squares(rng, 1))
    assert_close(ours('lk.combine("mean", rdms)', rdms=rdms), rdms.mean().dissimilarities)
    ranks = rsa.rdm.rank_transform(rdms).dissimilarities
    assert_close(ours('lk.combine("rank", rdms)', rdms=rdms), ranks)
    values = ours("lk.compare(a, against=b)", a=rdms, b=b).table["value"]
    np.testing.assert_allclose(values, rsa.rdm.compare(rdms, b, "rho-a")[:, 0])


def test_call_cuts_mnes_epochs(ours, rng, tmp_path):
    volts = rng.normal(0, 1e-5, (4, 3000))
    onsets = np.arange(200, 2800, 200)
    volts[0, onsets[2] + 10] = 2e-4
    volts[3] = 0
    volts[3, onsets] = 5
    raw = mne.io.RawArray(volts, mne.create_info(4, 100, ["eeg"] * 3 + ["stim"]))
    raw.save(tmp_path / "raw.fif", fmt="double")
    theirs = mne.Epochs(raw, mne.find_events(raw), {"face": 5}, -0.2, 0.5, reject={"eeg": 1e-4})
    options = 'events="face=5", tmin=-0.2, tmax=0.5, baseline="start,0", reject="100uV"'
    cut = ours("lk.preprocess(file)", options, file=tmp_path / "raw.fif")
    expected = theirs.get_data("eeg")
    assert len(expected) == len(onsets) - 1
    np.testing.assert_allclose(cut.array.squeeze()[:, :3], expected, atol=1e-11)


def test_rdms_over_time_are_neuroras_only_without_windows(ours, rng):
    volts = rng.normal(0, 1e-5, (5, 1, 6, 8, 10))
    epochs = as_epochs(volts[:, 0])
    single = ours('lk.neural_rdms(epochs=epochs, distance="correlation")', epochs=epochs)
    theirs = rdm_cal.eegRDM(volts, time_opt=1, time_win=1, time_step=1)
    np.testing.assert_allclose(single.square(), theirs, atol=1e-5)
    call = 'lk.neural_rdms(epochs=epochs, distance="correlation")'
    windows = ours(call, "downsample=5", epochs=epochs).square()
    means = volts.reshape(5, 1, 6, 8, 2, 5).mean(-1)
    averaged = rdm_cal.eegRDM(means, time_opt=1, time_win=1, time_step=1)
    np.testing.assert_allclose(windows, averaged, atol=1e-5)
    assert not np.allclose(windows, rdm_cal.eegRDM(volts, time_opt=1), atol=0.01)


def test_calls_correlate_as_neurora_does(ours, rng):
    rdms, models = squares(rng, 3, 4), squares(rng, 3)
    call = 'lk.correlate(rdms, models, measure="spearman")'
    partial = ours(call, "partial=True", rdms=rdms, models=list(models)).array
    assert np.isnan(corr_cal_by_rdm.rdms_partialcorr(models, rdms)).all()
    pairs = pd.DataFrame(dict(zip("xyab", map(squareform, [rdms[2, 1], *models]), strict=True)))
    theirs = pingouin.partial_corr(pairs, "x", "y", ["a", "b"], method="spearman")
    assert partial.values[2, 0, 1] == pytest.approx(theirs["r"].item(), abs=1e-6)
    a, b, _ = models
    call = 'lk.compare([a, b], measure="spearman", permutations=10000)'
    row = ours(call, 'tails="two"', a=a, b=b).table.iloc[0]
    assert [row.value, row.parametric_p] == pytest.approx(rdm_corr.rdm_correlation_spearman(a, b))


def test_calls_find_neuroras_clusters(ours, rng):
    x, y = rng.normal(0.5, 0.02, (2, 9, 40))
    x[:, 10:20] += 0.05
    y[:, 25:33] += 0.08
    one = ours("lk.cluster_test(x, chance=0.5)", x=x).array.values <= 0.05
    assert one.any() and (one == stuff.clusterbased_permutation_1d_1samp_1sided(x, 0.5)).all()
    two = ours('lk.cluster_test(x, against=y, tail="both")', x=x, y=y).array.values <= 0.05
    assert two[28] and (two == (stuff.clusterbased_permutation_1d_2sided(x, y) != 0)).all()
