"""A network on a GPU as one CUDA graph, with its copies to and from pinned memory inside."""

import threading
from typing import Any

import numpy as np
import torch

from fleetfoot_models.export import as_tuple, to_torch
from fleetfoot_models.runner import Arrays
from fleetfoot_models.weights import Weights


class Graphed:
    def __init__(self, weights: Weights) -> None:
        manifest = weights.manifest
        # The graph holds only addresses, so the module and the buffers must be kept alive.
        self._module = to_torch(weights).cuda()
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()
        self._lock = threading.Lock()
        ports = manifest.inputs.values()
        inputs = [torch.from_numpy(np.zeros(p.shape, p.dtype)).pin_memory() for p in ports]
        # TensorFloat-32 would cost three digits of agreement with the CPU.
        exact = torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False)
        torch.cuda.synchronize()
        with torch.no_grad(), exact:
            with torch.cuda.stream(self._stream):
                for _ in range(3):
                    shaped = self._forward(inputs)
            outputs = [torch.empty(o.shape, dtype=o.dtype, pin_memory=True) for o in shaped]
            # The planner's own kernels may be running on another thread.
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                for host, result in zip(outputs, self._forward(inputs), strict=True):
                    host.copy_(result.contiguous(), non_blocking=True)
        self._inputs = {name: x.numpy() for name, x in zip(manifest.inputs, inputs, strict=True)}
        self._outputs = {name: x.numpy() for name, x in zip(manifest.outputs, outputs, strict=True)}

    def __call__(self, inputs: Arrays) -> Arrays:
        with self._lock, torch.cuda.stream(self._stream):
            for name, pinned in self._inputs.items():
                pinned[...] = inputs[name]
            self._graph.replay()
            self._stream.synchronize()
            return {name: pinned.copy() for name, pinned in self._outputs.items()}

    def _forward(self, inputs: list[Any]) -> tuple[Any, ...]:
        return as_tuple(self._module(*(host.cuda(non_blocking=True) for host in inputs)))
