"""Runs the GPU path, host code included, in Numba's CUDA simulator, beside the CPU."""

import dataclasses

import numba
import numpy as np

from fleetfoot.planning import cuda_kernels
from fleetfoot.planning.gpu import Gpu
from fleetfoot.planning.processor import Processor
from fleetfoot.planning.sampling import noise_tables
from fleetfoot.planning.stage import scene_of
from fleetfoot_tools.bench.pillars import among_pillars, batch_of

# The simulator runs kernels as Python, which is slow and has no fused multiply-add.
compiled = numba.njit(cuda_kernels.sample_cost, error_model="numpy")
cuda_kernels.sample_cost = lambda scene, batch, *rest: compiled(
    scene._item._ary, batch._item._ary, *rest
)

MOVERS = np.array([(8.0, 5.0, 0.0, 1.0, 0.3), (9.5, 6.6, -1.2, 0.0, 0.25)], np.float32)
gpu = Gpu()
for seed, (robot, steps) in enumerate((("go2", 100), ("rover", 56))):
    problem = dataclasses.replace(among_pillars(robot, steps, seed), movers=MOVERS[: 2 * seed])
    work = scene_of(problem, noise_tables(seed)), batch_of(384, steps, seed)
    found, expected = gpu.search(*work), Processor(1).search(*work)
    print("same" if all(map(np.array_equal, found, expected)) else (found, expected))
