"""The Python client of Likeness. It sends data to a server, and brings labelled results back.

import likeness

lk = likeness.Client()
dinov2 = lk.rdm(lk.embed("images", "dinov2-small"))
fit = lk.evaluate("people.mat", {"DINOv2": dinov2}, stimuli="images")
print(fit.finding, fit.table)
"""

from likeness._client import Client
from likeness._errors import (
    AccessError,
    BadInputError,
    CancelledError,
    DeadlineError,
    LikenessError,
    Note,
    NotFoundError,
    ResourceError,
    UnavailableError,
)
from likeness._jobs import Job
from likeness._results import Item, Output, Provenance, Result
from likeness._types import Data

__all__ = [
    "AccessError",
    "BadInputError",
    "CancelledError",
    "Client",
    "Data",
    "DeadlineError",
    "Item",
    "Job",
    "LikenessError",
    "NotFoundError",
    "Note",
    "Output",
    "Provenance",
    "ResourceError",
    "Result",
    "UnavailableError",
]
