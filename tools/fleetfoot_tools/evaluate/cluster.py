"""Runs jobs on a Dask cluster. Its workers need this Fleetfoot, and files at the same paths."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from fleetfoot.errors import InputError
from fleetfoot_tools.cli.common import require
from fleetfoot_tools.evaluate.provenance import code_digest

Job = TypeVar("Job")
Done = TypeVar("Done")
CONNECT_S = 10.0


def run_on_cluster(
    run: Callable[[Job], Done], jobs: Sequence[Job], scheduler: str
) -> Iterator[Done]:
    require("distributed", "cluster")
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers: {error}") from None
    with client:
        if not client.nthreads():
            print(f"{scheduler} has no workers yet; waiting for one", file=sys.stderr, flush=True)
        # Bound in a partial, a job is opaque. Dask would look inside an argument and rebuild it.
        futures = deque(
            client.submit(partial(_checked, code_digest(), run, job), pure=False) for job in jobs
        )
        while futures:
            yield futures.popleft().result()


def _checked(digest: str, run: Callable[[Job], Done], job: Job) -> Done:
    if digest != code_digest():
        raise InputError("a Dask worker has another version of Fleetfoot; install this one on each")
    return run(job)
