"""Times Likeness and its peers on the same input, in the same run, in turn."""

import statistics
import time
from dataclasses import dataclass

BENCHMARKS = {}


@dataclass
class Row:
    work: str
    ours: float  # Median seconds.
    peer_name: str
    peer: float
    target: float | None  # The least peer / ours that meets it. None: for information.


def benchmark(function):
    """Registers function(server, rng, rounds), which yields Rows. `rng` differs in every run."""
    BENCHMARKS[function.__name__] = function
    return function


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def race(rounds, draw, check, **sides):
    """Each round, gives a fresh input from draw() to every side, then calls check(**results).

    Returns each side's median seconds. Drawing, which stores the input, is not timed.
    """
    seconds = {name: [] for name in sides}
    for _ in range(rounds):
        drawn = draw()
        results = {}
        for name, side in sides.items():
            time.sleep(0.3)  # The other side's threads spin for a while after their work.
            elapsed, results[name] = timed(side, drawn)
            seconds[name].append(elapsed)
        check(**results)
    return {name: statistics.median(times) for name, times in seconds.items()}
