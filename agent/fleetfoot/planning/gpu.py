"""Searching a batch on a CUDA GPU: the buffers, the transfers and the launches."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import cuda

from fleetfoot.planning import cuda_kernels
from fleetfoot.planning.cuda_kernels import BATCH, LISTS, SCENE, TEAM
from fleetfoot.planning.processor import Shortlist
from fleetfoot.planning.rollouts import LANES
from fleetfoot.planning.sampling import SHORTLIST, Batch
from fleetfoot.planning.stage import Scene


class Gpu:
    """Compiles and allocates when built. Any thread may search."""

    def __init__(self) -> None:
        self.stream = cuda.stream()
        self._lock = threading.Lock()
        self._uploaded: Scene | None = None
        self._scene, self._batch = cuda.pinned_array(1, SCENE), cuda.pinned_array(1, BATCH)
        self._result = cuda.pinned_array((2, SHORTLIST), np.int32)
        self._scene_there = cuda.device_array_like(self._scene)
        self._batch_there = cuda.device_array_like(self._batch)
        self._result_there = cuda.device_array_like(self._result)
        self._lists = cuda.device_array(1, LISTS)
        scenes, batches, lists = (numba.from_dtype(kind)[::1] for kind in (SCENE, BATCH, LISTS))
        with nullcontext() if numba.config.ENABLE_CUDASIM else unfused():
            self._roll_out = cuda.jit((scenes, batches, lists))(cuda_kernels.roll_out)
            self._merge = cuda.jit((batches, lists, numba.int32[:, ::1]))(cuda_kernels.merge)
        self._launchers: dict[int, tuple[Any, Any]] = {}

    def search(self, scene: Scene, batch: Batch) -> Shortlist:
        with self._lock:
            self.upload(scene, batch)
            self.launch(len(batch.groups))
            self._result_there.copy_to_host(self._result, self.stream)
            self.stream.synchronize()
            lanes, costs = self._result.copy()
        return Shortlist(lanes, costs.view(np.float32))

    def upload(self, scene: Scene, batch: Batch) -> None:
        """A cycle's rounds share one scene, which is sent once."""
        if scene is not self._uploaded:
            for name, array in zip(scene._fields, scene, strict=True):
                _bytes_of(self._scene[name])[:] = _bytes_of(array)
            self._scene_there.copy_to_device(self._scene, self.stream)
            self._uploaded = scene
        staged, (groups, steps, _) = self._batch[0], batch.bases.shape
        staged["serial"], staged["bases"][:groups, :steps] = batch.serial, batch.bases
        staged["groups"][: len(batch.groups)] = batch.groups
        staged["spreads"][: len(batch.groups)] = batch.spreads
        self._batch_there.copy_to_device(self._batch, self.stream)

    def launch(self, blocks: int) -> None:
        if blocks not in self._launchers:
            teams = blocks * LANES // TEAM
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Grid size")  # That it leaves cores idle.
                self._launchers[blocks] = (
                    self._roll_out[teams, TEAM, self.stream],
                    self._merge[1, teams, self.stream],
                )
        roll_out, merge = self._launchers[blocks]
        roll_out(self._scene_there, self._batch_there, self._lists)
        merge(self._batch_there, self._lists, self._result_there)


@contextmanager
def unfused() -> Iterator[None]:
    """Stop NVVM from fusing multiplications that the CPU rounds. `cuda.jit` has no such option."""
    from numba.cuda.cudadrv import nvvm

    compile_ir = nvvm.compile_ir
    nvvm.compile_ir = partial(compile_ir, fma=False)
    try:
        yield
    finally:
        nvvm.compile_ir = compile_ir


def _bytes_of(array: Any) -> Any:
    """NumPy copies records field by field, which is far slower."""
    return array.reshape(-1).view(np.uint8)
