"""How each budget is set. None depends on how fast Fleetfoot is.

In order of preference: a target that the project states; half the time of the best peer; three
times the floor, which is the time that stock means take just to move the same bytes.
"""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fleetfoot_tools.bench.timing import typical_ms

START_MS = 300.0
"""For a command that does not plan."""
TIMES_REAL_TIME = 10.0
"""For replay and lock-step simulation."""
CYCLE_SHARE = 1 / 3
"""Of one pytorch-mppi iteration, for the p95 of a cycle with up to 20,000 points."""
LARGE_CYCLE_SHARE = 5 * CYCLE_SHARE
ITERATION_SHARE = 1 / 40
MATCHING_CORES = 0.05
TABLE_UPDATE_MS = 50.0

Work = Callable[[], object]
_ECHO = """\
import sys
while header := sys.stdin.buffer.read(8):
    sys.stdout.buffer.write(bytes(int(header)))
    sys.stdout.buffer.flush()
"""


@dataclass(frozen=True)
class Row:
    name: str
    ms: float
    budget_ms: float
    basis: str

    @property
    def ratio(self) -> float:
        return self.ms / self.budget_ms


def against_peer(name: str, work: Work, peer: Work, who: str) -> Row:
    return Row(name, typical_ms(work), typical_ms(peer) / 2, f"half of {who}")


def against_floor(name: str, work: Work, floor: Work, what: str) -> Row:
    return Row(name, typical_ms(work), 3 * typical_ms(floor), f"3 x {what}")


def against_copy(name: str, work: Work, size: int) -> Row:
    return against_floor(name, work, np.ones(size, np.uint8).copy, f"copying {size:,} bytes")


def against_real_time(name: str, took_ms: float, lasts_s: float) -> Row:
    return Row(name, took_ms, 1e3 * lasts_s / TIMES_REAL_TIME, f"a tenth of {lasts_s:.0f} s")


def synced_write(content: bytes) -> None:
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(content)
        os.fsync(file.fileno())


@contextmanager
def far_end() -> Iterator[Callable[[str, Work, int], Row]]:
    """Gives rows whose floor is fetching so many bytes from another process over a socket."""
    ours, theirs = socket.socketpair()
    command, end = [sys.executable, "-c", _ECHO], theirs.fileno()
    with theirs, subprocess.Popen(command, stdin=end, stdout=end), ours:

        def against_round_trip(name: str, work: Work, size: int) -> Row:
            def fetch() -> None:
                ours.sendall(b"%8d" % size)
                ours.recv(size, socket.MSG_WAITALL)

            return against_floor(name, work, fetch, f"a round trip for {size:,} bytes")

        yield against_round_trip
