"""Populations of stimuli and of people, from which each simulated study draws its own."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.spatial.distance import pdist

from tests.support.rdms import redrawn

PREFERENCE = stats.norm(0.5, 0.25)  # A person's weight on one twin. The other gets the rest.


def points(rng, stimuli):
    return pdist(rng.normal(size=(stimuli, 4)))


def outliers(rng, stimuli):
    """A few stimuli lie far from all others."""
    return pdist(rng.standard_t(4, size=(stimuli, 4))) / 1.5


def categories(rng, stimuli):
    return 2.0 * pdist(rng.choice(4, (stimuli, 1), p=[0.4, 0.3, 0.2, 0.1]), "hamming")


@dataclass(frozen=True)
class Population:
    """People weigh the twins `a` and `b`, each in their own way, and share more besides."""

    stimuli: int
    people: int
    geometry: object = points
    shared: float = 1.0
    missing: float = 0.0
    rounded: bool = False
    same_stimuli: bool = False  # In every study.
    same_people: bool = False

    def geometries(self, rng):
        source = np.random.default_rng(0) if self.same_stimuli else rng
        names = ["a", "b", "weak", "unmodelled", "unrelated"]
        found = {name: self.geometry(source, self.stimuli) for name in names}
        if self.same_stimuli:  # Mirror images are twins on these very stimuli.
            mirror = np.arange(self.stimuli)[::-1]
            found["b"] = redrawn(found["a"], mirror)
            for name in ("weak", "unmodelled"):
                found[name] = (found[name] + redrawn(found[name], mirror)) / np.sqrt(2)
        return found

    def preferences(self, rng):
        if self.same_people:
            return evenly_spread(self.people)
        return PREFERENCE.rvs(self.people, rng)

    def rdms(self, rng, geometries, preferences):
        """Each person's noise has a smooth part, which is a geometry, and a white one."""
        a, b, weak, unmodelled, _ = geometries.values()
        signal = np.outer(preferences, a) + np.outer(1 - preferences, b) + 0.2 * weak
        rdms = self.shared * (signal + 0.5 * unmodelled) + 0.5 * rng.normal(size=signal.shape) + 3
        rdms += [0.7 * self.geometry(rng, self.stimuli) for _ in preferences]
        rdms = np.round(rdms) if self.rounded else rdms
        return np.where(rng.random(rdms.shape) < self.missing, np.nan, rdms)

    def at_the_ceiling(self, rng, geometries, measure):
        """The pool of as many other people as each participant is scored against."""
        others = self.rdms(rng, geometries, evenly_spread(self.people - 1))
        if "pearson" in measure:
            others = stats.zscore(others, 1, nan_policy="omit")
        elif measure in ("cosine", "bures"):
            others /= np.sqrt(np.nanmean(others**2, 1, keepdims=True))
        else:
            counts = np.isfinite(others).sum(1, keepdims=True)
            others = stats.rankdata(others, axis=1, nan_policy="omit") / (counts + 1)
        return np.ma.masked_invalid(others).mean(0).filled(np.nan)


def evenly_spread(count):
    return PREFERENCE.ppf((np.arange(count) + 0.5) / count)
