"""The classifiers' decision values against scikit-learn's, on the same splits."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from tests.support.decoding import decode, put_epochs, replay, simulate
from tests.support.messages import output

# Trials of each condition, and channels: a shape for each of the SVM's ways.
SHAPES = [
    ([15, 15], 70),
    ([30, 24], 23),
    ([90, 70], 6),
    ([120, 90], 80),
    ([240, 240], 64),
    ([330, 330], 450),
]


def compare(server, counts, channels, model, **fields):
    """Our decision values and the model's, on channels as correlated as EEG's."""
    rng = np.random.default_rng(channels)
    x, conditions = simulate(rng, counts, channels, 3, 2.0)
    x = rng.normal(size=(channels, channels)) / np.arange(1, channels + 1) ** 0.7 @ x

    def fit(train, positive):
        model.fit(train, positive)
        return model.coef_[0], model.intercept_[0]

    fields |= {"iterations": 1, "cross_temporal": True, "decisions": True, "keep_unbalanced": True}
    result = decode(server, put_epochs(server, x, conditions), **fields)
    assert not [note for note in result.notes if "tolerance" in note]
    return server.read_array(output(result, "decisions")), replay(x, result, "a", fit)


@pytest.mark.parametrize("cost", [1, 0.001])
@pytest.mark.parametrize(("counts", "channels"), SHAPES)
def test_svm_is_within_its_tolerance_of_libsvm_run_to_the_end(server, counts, channels, cost):
    model = SVC(kernel="linear", C=cost, tol=1e-7)
    np.testing.assert_allclose(*compare(server, counts, channels, model, cost=cost), atol=1e-3)


@pytest.mark.parametrize(("counts", "channels"), [*SHAPES, ([600, 600], 820)])
def test_lda_equals_scikit_learn(server, counts, channels):
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=[0.5, 0.5])
    found, expected = compare(server, counts, channels, model, classifier="lda")
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
