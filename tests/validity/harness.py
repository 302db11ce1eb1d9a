"""Runs simulated studies, and judges the share of them in which each test rejected."""

import enum
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

ALPHA = 0.05
CHANCE_OF_A_FALSE_FAULT = 0.001  # For each figure.
PERMUTATIONS, RESAMPLES = 199, 200  # A fifth of the defaults or less, which only adds noise.


class Kind(enum.Enum):
    NULL = "a default test of a true null"
    COVERAGE = "a default interval"
    BESIDE = "power, or a test that is not the default"
    PEER = "a peer's test, on the first studies only"


@dataclass(frozen=True)
class Column:
    title: str
    kind: Kind = Kind.BESIDE


@dataclass
class Part:
    """A table. simulate(server, rng, case, studies, peer_studies) gives {column: [study]}.

    A test's values are p-values. An interval's are (truth, lower, upper).
    """

    simulate: Callable
    cases: dict
    columns: list[Column]

    def run(self, server, name, studies, peer_studies=0):
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        found = self.simulate(server, rng, self.cases[name], studies, peer_studies)
        return {column: Rate.of(column, np.array(values)) for column, values in found.items()}


@dataclass
class Rate:
    """Of rejections, or of intervals that miss. Studies without a figure are counted apart."""

    column: Column
    errors: int
    studies: int
    undefined: int

    @classmethod
    def of(cls, column, values):
        defined = values[~np.isnan(values.reshape(len(values), -1)).any(1)]
        if column.kind == Kind.COVERAGE:
            truth, lower, upper = defined.T
            errors = (truth < lower) | (truth > upper)
        else:
            errors = defined <= ALPHA
        return cls(column, int(errors.sum()), len(defined), len(values) - len(defined))

    @property
    def share(self):
        return self.errors / self.studies

    @property
    def above_level(self):
        return stats.binom.sf(self.errors - 1, self.studies, ALPHA) < CHANCE_OF_A_FALSE_FAULT

    @property
    def faulty(self):
        """A default that declines most studies would hold its level for nothing."""
        is_default = self.column.kind in (Kind.NULL, Kind.COVERAGE)
        return is_default and (self.above_level or self.undefined > self.studies)

    def __str__(self):
        if not self.studies:
            return "**none**"
        percent = 100 * (1 - self.share if self.column.kind == Kind.COVERAGE else self.share)
        text = f"{percent:.{0 if self.studies < 1000 else 1}f}"
        return f"**{text}**" if self.faulty else text


def one_by_one(study):
    """Makes a Part's `simulate` of study(server, rng, case, with_peers), which gives one row."""

    def simulate(server, rng, case, studies, peer_studies):
        found = defaultdict(list)
        for index, own in enumerate(rng.spawn(studies)):
            for column, value in study(server, own, case, index < peer_studies).items():
                found[column].append(value)
        return found

    return simulate


def in_batches(batch, size):
    """The same of batch(server, rng, case, studies, peer_studies), for `size` studies at a time."""

    def simulate(server, rng, case, studies, peer_studies):
        found = defaultdict(list)
        for first in range(0, studies, size):
            count = min(size, studies - first)
            peers = np.clip(peer_studies - first, 0, count)
            for column, values in batch(server, rng, case, count, peers).items():
                found[column].extend(values)
        return found

    return simulate


def row_where(found, **wanted):
    """The one row of a table that has these values."""
    (index,) = np.flatnonzero(np.all([found[name] == wanted[name] for name in wanted], axis=0))
    return {name: values[index] for name, values in found.items()}


def p_between(comparisons, a, b, column="p"):
    """The p of two models, which the table may have in either order."""
    (index,) = np.flatnonzero(np.isin(comparisons["a"], [a, b]) & np.isin(comparisons["b"], [a, b]))
    return comparisons[column][index]
