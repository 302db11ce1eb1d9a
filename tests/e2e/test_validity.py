"""A short form of ./dev validity, which can only tell gross faults."""

import numpy as np
import pytest

from tests.validity import anova, maps, mixtures, models
from tests.validity.harness import Column, Kind, Rate
from tests.validity.parts import PARTS

# The studies of a row, and a test beside the default that is known to fail there.
ROWS = {
    ("models", "20 × 5"): (100, models.T_ZERO),
    ("models", "20 × 10, ratings, 30% missing"): (60, models.T_ZERO),
    ("regression", "20 × 5"): (60, mixtures.PARAMETRIC_WEIGHT),
    ("fitted", "20 × 5"): (40, None),
    ("compare", "30, outliers"): (60, mixtures.PARAMETRIC),
    ("anova", "8 + 24, the few twice as variable"): (150, anova.POOLED),
    ("clusters", "18 × 60, 20% missing"): (200, None),
    ("decoding", "6 people, 20 + 20 trials"): (100, None),
    ("neural", "sqeuclidean, 6 people"): (100, maps.UNBALANCED),
    ("triplets", "12 × 5, 100 trials each"): (60, None),
    ("memory", "10 people, a list each"): (60, None),
}


@pytest.mark.parametrize("part, case", ROWS)
def test_defaults_hold_their_level_where_naive_tests_do_not(server, part, case):
    studies, naive = ROWS[part, case]
    rates = PARTS[part].run(server, case, studies)
    assert [rate for rate in rates.values() if rate.faulty] == []
    assert naive is None or rates[naive].above_level
    powers = [rate for column, rate in rates.items() if column.title.startswith("Power")]
    assert not powers or any(rate.above_level for rate in powers)


def test_a_fault_is_a_rate_beyond_simulation_error_or_a_test_that_seldom_answers():
    """131 of 2,000 is the 99.9th percentile of the binomial distribution."""

    def faulty(*counts):
        return Rate.of(Column("", Kind.NULL), np.repeat([0.05, 0.06, np.nan], counts)).faulty

    assert not faulty(131, 1869, 0)
    assert faulty(132, 1868, 0)
    assert faulty(0, 900, 1100)
