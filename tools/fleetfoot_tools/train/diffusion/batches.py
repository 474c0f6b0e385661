"""From stored samples to what the networks take: one goal each, turned to lie ahead."""

import itertools
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from fleetfoot_models.diffusion.layout import COLOUR, SIDE
from fleetfoot_tools.train.diffusion.samples import FIELD_UNIT_M, GOALS

_OWN_GOAL, _NO_GOAL, _NO_COLOUR = 0.2, 0.03, 0.3


class Batch(NamedTuple):
    view: Tensor
    body: Tensor
    goal: Tensor
    path_m: Tensor
    field_m: Tensor


def prepared(rows: dict[str, Tensor]) -> Batch:
    """Quarter turns and mirrors lose nothing of a grid, and bring any goal within 45 degrees."""
    count, device = len(rows["view"]), rows["view"].device
    own, mirror, aimless, colourless = torch.rand(4, count, device=device)
    row = torch.arange(count, device=device)
    chosen = torch.randint(GOALS, (count,), device=device) * (own > _OWN_GOAL)
    goal_m, path_m = rows["goals_m"][row, chosen], rows["paths_m"][row, chosen]

    matrices, sources = _symmetries(device)
    ahead_m = (matrices[::2, 0] * goal_m[:, None]).sum(-1)
    symmetry = 2 * ahead_m.argmax(1) + (mirror < 0.5)
    matrix, source = matrices[symmetry], sources[symmetry][:, None]
    view, field = (
        planes.flatten(2).gather(2, source.expand(-1, planes.shape[1], -1)).view_as(planes)
        for planes in (rows["view"], rows["field"])
    )
    view[:, COLOUR] *= (colourless > _NO_COLOUR)[:, None, None]
    goal = torch.cat([(matrix * goal_m[:, None]).sum(-1), (aimless > _NO_GOAL)[:, None]], 1)
    path_m = (matrix[:, None] * path_m[:, :, None]).sum(-1)
    return Batch(view, rows["body"], goal, path_m, FIELD_UNIT_M * field.float())


@cache
def _symmetries(device: torch.device) -> tuple[Tensor, Tensor]:
    """The eight matrices, and for each the cell that every cell of a plane comes from."""
    ways = ((1, 0), (0, 1), (-1, 0), (0, -1))
    matrices = torch.tensor(
        [((x, y), (-side * y, side * x)) for (x, y), side in itertools.product(ways, (1, -1))]
    ).float()
    centres = torch.cartesian_prod(*[torch.arange(SIDE) - (SIDE - 1) / 2] * 2)
    cells = (centres @ matrices + (SIDE - 1) / 2).round().long()
    return matrices.to(device), (cells[..., 0] * SIDE + cells[..., 1]).to(device)
