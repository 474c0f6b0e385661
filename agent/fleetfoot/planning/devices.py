"""Choosing between the CPU and a GPU for the rollouts.

The two give the same bits, so the choice changes only how long a cycle takes. That is why it may
rest on a clock, and change in mid-run, while the Navigator stays deterministic.
"""

import logging
import time
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import numpy as np

from fleetfoot.errors import InputError
from fleetfoot.planning.processor import Processor, Shortlist
from fleetfoot.planning.rollouts import LANES
from fleetfoot.planning.sampling import Batch
from fleetfoot.planning.stage import Scene

log = logging.getLogger(__name__)

Search = Callable[[Scene, Batch], Shortlist]
_WORTH_TRYING_S = 1.5e-3
"""A GPU could save too little of a quicker search to pay for its start-up time and memory."""
_TIMINGS = 5


class Devices:
    """Chooses at the first search, which is the Navigator's rehearsal."""

    def __init__(self, device: str, threads: int, samples: int) -> None:
        self._cpu: Search = Processor(threads).search
        self._gpu: Search | None = None
        self._device, self._blocks = device, -(-samples // LANES)
        self._undecided = device == "cuda" or (device == "auto" and _installed())
        self._least_blocks = 0
        """Smaller batches are quicker on the CPU."""
        self.trouble = ""
        """Why a GPU that was in use no longer is."""

    @property
    def name(self) -> str:
        return "cpu" if self._gpu is None else "cuda"

    def search(self, scene: Scene, batch: Batch) -> Shortlist:
        if self._undecided:
            self._choose(scene, batch)
            self._undecided = False
        gpu = self._gpu
        if gpu is not None and self._least_blocks <= len(batch.groups):
            try:
                return gpu(scene, batch)
            except Exception as error:  # The driver's errors share no narrower base.
                self._gpu, self.trouble = None, f"the GPU failed ({_first_line(error)})"
                log.error("Rollouts are on the CPU from now on: %s.", self.trouble)
        return self._cpu(scene, batch)

    def _choose(self, scene: Scene, batch: Batch) -> None:
        groups = np.resize(batch.groups, self._blocks)
        spreads = np.resize(batch.spreads, self._blocks)
        full, automatic = Batch(batch.bases, groups, spreads, batch.serial), self._device == "auto"
        cpu_s = _seconds(self._cpu, scene, full)
        if automatic and cpu_s < _WORTH_TRYING_S:
            return
        try:
            gpu = _open_gpu()
            if not all(map(np.array_equal, gpu(scene, full), self._cpu(scene, full))):
                raise ArithmeticError("its results differ from the CPU's")
            gpu_s = _seconds(gpu, scene, full)
        except Exception as error:
            cause = f"the GPU cannot be used: {_first_line(error)}"
            if not automatic:
                raise InputError(f"device 'cuda': {cause}.") from error
            log.info("Rollouts are on the CPU, as %s.", cause)
            return
        if not automatic or gpu_s < cpu_s:
            # Nearly all of the GPU's time is the round trip, and the CPU's goes by the block.
            self._gpu, self._least_blocks = gpu, automatic * round(self._blocks * gpu_s / cpu_s)
        log.info(
            "Rollouts are on the %s. A search takes %.2f ms on the CPU and %.2f ms on the GPU.",
            "CPU" if self._gpu is None else "GPU", 1e3 * cpu_s, 1e3 * gpu_s,
        )  # fmt: skip


@cache
def devices_for(device: str, threads: int, samples: int) -> Devices:
    """Shared, so that a reset or a change of robot neither compiles nor measures again."""
    return Devices(device, threads, samples)


def _installed() -> bool:
    return find_spec("numba_cuda") is not None


def _open_gpu() -> Search:
    if not _installed():
        raise ImportError("it needs pip install '.[cuda13]', or '.[cuda12]', in the checkout")
    from fleetfoot.planning.gpu import Gpu

    search: Search = Gpu().search
    return search


def _seconds(search: Search, scene: Scene, batch: Batch) -> float:
    times_s = []
    for _ in range(_TIMINGS):
        fresh = Scene(*scene)  # A GPU has to upload each cycle's scene.
        began_s = time.perf_counter()
        search(fresh, batch)
        times_s.append(time.perf_counter() - began_s)
    return min(times_s)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".:")
