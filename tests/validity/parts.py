"""Every table of docs/validity.md, by name."""

from tests.validity import anova, behaviour, maps, mixtures, models

PARTS = models.PARTS | mixtures.PARTS | anova.PARTS | maps.PARTS | behaviour.PARTS
