"""Searching a batch on a CUDA GPU: the buffers, the transfers and the launches."""

import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import cuda
from numba.cuda.cudadrv import nvvm
from numba.cuda.cudadrv.driver import device_to_host, host_to_device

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
        self._batch = cuda.pinned_array(1, BATCH)
        self._result = cuda.pinned_array((2, SHORTLIST), np.int32)
        scene_bytes = cuda.device_array(SCENE.itemsize, np.uint8)
        self._scene_there = scene_bytes.view(SCENE)
        self._parts_there = [
            scene_bytes[dict(SCENE.fields or {})[name][1] :] for name in Scene._fields
        ]
        self._batch_there = cuda.device_array_like(self._batch)
        self._result_there = cuda.device_array_like(self._result)
        self._lists = cuda.device_array(1, LISTS)
        scenes, batches, lists = (numba.from_dtype(kind)[::1] for kind in (SCENE, BATCH, LISTS))
        self._roll_out = _compiled(cuda_kernels.roll_out, scenes, batches, lists)
        self._merge = _compiled(cuda_kernels.merge, batches, lists, numba.int32[:, ::1])
        self._launchers: dict[int, tuple[Any, Any]] = {}

    @cuda.require_context  # type: ignore[untyped-decorator]
    def search(self, scene: Scene, batch: Batch) -> Shortlist:
        """Copies go straight to the driver, as the arrays' own methods take 50 µs to check each."""
        with self._lock:
            self._upload(scene, batch)
            self.launch(len(batch.groups))
            device_to_host(self._result, self._result_there, self._result.nbytes, self.stream)
            self.stream.synchronize()
            lanes, costs = self._result.copy()
        return Shortlist(lanes, costs.view(np.float32))

    def _upload(self, scene: Scene, batch: Batch) -> None:
        """A cycle's rounds share one scene, which is sent once."""
        if scene is not self._uploaded:
            for there, part in zip(self._parts_there, map(_bytes_of, scene), strict=True):
                host_to_device(there, part, part.nbytes, self.stream)
            self._uploaded = scene
        staged, (groups, steps, _) = self._batch[0], batch.bases.shape
        staged["serial"], staged["bases"][:groups, :steps] = batch.serial, batch.bases
        staged["groups"][: len(batch.groups)] = batch.groups
        staged["spreads"][: len(batch.groups)] = batch.spreads
        host_to_device(self._batch_there, _bytes_of(self._batch), BATCH.itemsize, self.stream)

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


def _compiled(kernel: Callable[..., None], *types: Any) -> Any:
    """Without fusing multiplications that the CPU rounds.

    `cuda.jit` has no option for that, and link-time optimisation would fuse them regardless.
    """
    if numba.config.ENABLE_CUDASIM:
        return cuda.jit(kernel)
    compile_ir = nvvm.compile_ir
    nvvm.compile_ir = partial(compile_ir, fma=False)
    try:
        return cuda.jit(types, lto=False)(kernel)
    finally:
        nvvm.compile_ir = compile_ir


def _bytes_of(array: Any) -> Any:
    return array.reshape(-1).view(np.uint8)
