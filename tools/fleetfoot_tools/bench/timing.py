"""Timing a piece of work."""

import time
from collections.abc import Callable
from statistics import median


def timed_ms(work: Callable[[], object]) -> float:
    began_s = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - began_s)


def median_ms(work: Callable[[], object], runs: int) -> float:
    """After one run that is not counted, in which kernels load and caches fill."""
    work()
    return median(timed_ms(work) for _ in range(runs))


def typical_ms(work: Callable[[], object]) -> float:
    """The median of as many runs as fit in about a fifth of a second, and of at least three."""
    return median_ms(work, min(max(int(200 / max(timed_ms(work), 0.2)), 3), 200))
