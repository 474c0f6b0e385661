"""Training data, made in shards by the same pool as evaluations, and kept for the next run."""

import hashlib
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np

from fleetfoot_tools.cli.common import progress
from fleetfoot_tools.evaluate.running import run_all
from fleetfoot_tools.train import archives

Job = TypeVar("Job")


def generate(
    make: Callable[[Job], archives.Arrays],
    jobs: Sequence[Job],
    folder: Path,
    workers: int,
    scheduler: str | None = None,
    label: str = "data",
) -> archives.Arrays:
    """The arrays of every job, joined along their first axis in the order of the jobs.

    `make` is a module-level function. A job's `repr` must say all that its shard depends on,
    because a shard already in `folder` for the same function, job and release is not made again.
    """
    maker = f"{version('fleetfoot')} {make.__module__} {make.__qualname__}"
    digests = (hashlib.sha256(f"{maker} {job!r}".encode()).hexdigest()[:16] for job in jobs)
    paths = [folder / f"{digest}.npz" for digest in digests]
    shards = {path: shard for path in paths if (shard := archives.read(path)) is not None}
    missing = {path: job for path, job in zip(paths, jobs, strict=True) if path not in shards}
    made = run_all(make, list(missing.values()), workers, scheduler)
    for path, shard in zip(missing, progress(made, label, len(missing)), strict=True):
        archives.write(path, shard)
        shards[path] = shard
    joined = {}
    for name in list(shards[paths[0]]):
        joined[name] = np.concatenate([shards[path][name] for path in paths])
        for shard in shards.values():
            del shard[name]  # So that the data is never held twice over.
    return joined
