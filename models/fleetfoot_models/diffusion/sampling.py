"""Reading a plane of the near view at points along paths."""

import torch
from torch import Tensor
from torch.nn import functional

from fleetfoot_models.diffusion.layout import BACK, FRONT, HALF_WIDTH, NEAR_CELL_M, SIDE


def read(planes: Tensor, points_m: Tensor) -> Tensor:
    """From planes (n, channels, x, y) at points (n, ..., 2), giving (n, ..., channels)."""
    scaled = points_m.reshape(len(planes), 1, -1, 2) / (SIDE * NEAR_CELL_M / 2)
    grid = torch.stack([scaled[..., 1], scaled[..., 0]], -1)
    values = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    return values[:, :, 0].transpose(1, 2).reshape(*points_m.shape[:-1], -1)


def from_origin(paths_m: Tensor) -> Tensor:
    """Paths (..., waypoints, 2) with the body's own position put first."""
    return functional.pad(paths_m, (0, 0, 1, 0))


def strides(paths_m: Tensor) -> Tensor:
    whole = from_origin(paths_m)
    return whole[..., 1:, :] - whole[..., :-1, :]


def headings(points_m: Tensor) -> tuple[Tensor, Tensor]:
    """Unit vectors along and across a line of points (..., n, 2), at each of them."""
    after = torch.cat([points_m[..., 1:, :], points_m[..., -1:, :]], -2)
    before = torch.cat([points_m[..., :1, :], points_m[..., :-1, :]], -2)
    along = functional.normalize(after - before, dim=-1, eps=1e-4)
    return along, torch.stack([-along[..., 1], along[..., 0]], -1)


def spine(points_m: Tensor, along: Tensor, body: Tensor) -> Tensor:
    """Centres of three discs as wide as the body, from its tail to its nose: (n, k, t, 3, 2)."""
    nose_m = (body[:, FRONT] - body[:, HALF_WIDTH]).clamp(min=0)
    tail_m = (body[:, BACK] + body[:, HALF_WIDTH]).clamp(max=0)
    offsets_m = torch.stack([tail_m, torch.zeros_like(nose_m), nose_m], -1)
    return points_m[..., None, :] + offsets_m[:, None, None, :, None] * along[..., None, :]
