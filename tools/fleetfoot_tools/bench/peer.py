"""The peer for planner timings: pytorch-mppi, on one thread."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fleetfoot.arrays import Floats
from fleetfoot_tools.cli.common import require

SAMPLES, STEPS, DT_S = 2000, 56, 0.05
CIRCLES_M = np.array([(x_m, 0.0, 0.17) for x_m in np.linspace(-0.28, 0.28, 5)])


def peer_iteration(
    clearance_m: Floats, cell_m: float, compiled: bool = False
) -> Callable[[], object]:
    """One iteration over a distance field: five circle lookups, the goal and smoothness."""
    require("pytorch_mppi", "bench")
    import torch
    from pytorch_mppi import MPPI

    torch.set_num_threads(1)
    torch.manual_seed(0)
    field, side = torch.from_numpy(clearance_m).flatten(), len(clearance_m)
    along_m = torch.tensor(CIRCLES_M[:, 0], dtype=torch.float32)
    centre_m, radius_m = side * cell_m / 2, float(CIRCLES_M[0, 2])
    goal_m = torch.tensor([centre_m + 4.0, centre_m])

    def dynamics(state: Any, twist: Any) -> Any:
        cos, sin = torch.cos(state[:, 2]), torch.sin(state[:, 2])
        vx, vy, wz = twist.unbind(1)
        rates = torch.stack([cos * vx - sin * vy, sin * vx + cos * vy, wz], 1)
        change = (twist - state[:, 3:6]).square().sum(1, keepdim=True)
        return torch.cat([state[:, :3] + DT_S * rates, twist, change], 1)

    def cost(state: Any, _: Any) -> Any:
        x_m = state[:, :1] + torch.cos(state[:, 2:3]) * along_m
        y_m = state[:, 1:2] + torch.sin(state[:, 2:3]) * along_m
        ix, iy = ((at_m / cell_m).long().clamp_(0, side - 1) for at_m in (x_m, y_m))
        barrier = torch.exp((radius_m - field[ix * side + iy]) / 0.1).sum(1)
        return barrier + (state[:, :2] - goal_m).norm(dim=1) + state[:, 6]

    controller = MPPI(
        dynamics,
        cost,
        nx=7,
        noise_sigma=torch.diag(torch.tensor([0.25, 0.04, 0.4])),
        num_samples=SAMPLES,
        horizon=STEPS,
        u_min=torch.tensor([-0.3, -0.4, -1.5]),
        u_max=torch.tensor([1.2, 0.4, 1.5]),
    )
    if compiled:
        controller.compile()
    start = torch.tensor([centre_m, centre_m, 0, 0, 0, 0, 0])

    def iterate() -> object:
        with torch.inference_mode():
            return controller.command(start)

    return iterate
