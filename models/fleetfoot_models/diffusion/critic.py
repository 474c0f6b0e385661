"""The teacher: it scores paths on the true distance field, and learns what margin experts keep."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fleetfoot_models.diffusion.layout import ACROSS_M, CRITICS, FLOOR_M, HALF_WIDTH, OPEN_M, SPEED
from fleetfoot_models.diffusion.sampling import from_origin, headings, read, spine

BAND_M = 0.6
"""Clearance beyond this is all the same."""
FIXED_MARGIN_M = 0.5
DECAY = 0.1
"""The share of its clearance that a path may give up from one waypoint to the next."""
GATE_PER_M = 20.0
COUNT_PER_M = 30.0


class Measured(NamedTuple):
    """Paths of t points, the body's position first, and what the field says along them."""

    points_m: Tensor
    """(..., t, 2)."""
    clearance_m: Tensor
    """(..., t) the body's."""
    passage_m: Tensor
    """(..., t) what it would have on each side in the middle of the passage."""
    speed_mps: Tensor
    """(..., t)."""


def measure(field_m: Tensor, paths_m: Tensor, body: Tensor) -> Measured:
    """For distance fields (n, 1, x, y) over the near view, and paths (n, k, waypoints, 2)."""
    points_m = from_origin(paths_m)
    along, across = headings(points_m)
    half_m = body[:, HALF_WIDTH, None, None]
    clearance_m = read(field_m, spine(points_m, along, body)).amin((-1, -2)) - half_m
    beside_m = torch.stack([points_m + offset_m * across for offset_m in ACROSS_M], -2)
    passage_m = read(field_m, beside_m).amax((-1, -2)) - half_m
    speed_mps = body[:, SPEED, None, None].expand_as(passage_m)
    return Measured(points_m, clearance_m.clamp(max=BAND_M), passage_m.clamp(0, OPEN_M), speed_mps)


class MarginHead(nn.Module):  # type: ignore[misc]
    """The margin for a passage and a speed. It is not shown the clearance, which it would copy."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, passage_m: Tensor, speed_mps: Tensor) -> Tensor:
        features = torch.stack([4 * passage_m / OPEN_M - 2, speed_mps - 1], -1)
        return FLOOR_M + functional.softplus(self.layers(features)[..., 0] - 2)


def unsafe_count(clearance_m: Tensor, margin_m: Tensor, smooth: bool) -> Tensor:
    """A count has no gradient, so training smooths it."""
    short_m = margin_m - clearance_m
    return (torch.sigmoid(COUNT_PER_M * short_m) if smooth else (short_m > 0).float()).sum(-1)


def barrier_residual(clearance_m: Tensor) -> Tensor:
    above_m = clearance_m - FLOOR_M
    return ((1 - DECAY) * above_m[..., :-1] - above_m[..., 1:]).relu().sum(-1)


def roughness(points_m: Tensor) -> Tensor:
    return points_m.diff(n=2, dim=-2).norm(dim=-1).sum(-1)


def gated_detour(points_m: Tensor, clearance_m: Tensor, margin_m: Tensor) -> Tensor:
    length_m = points_m.diff(dim=-2).norm(dim=-1).sum(-1)
    chord_m = (points_m[..., -1, :] - points_m[..., 0, :]).norm(dim=-1)
    gate = torch.sigmoid(GATE_PER_M * (clearance_m - margin_m)).mean(-1)
    return gate * (length_m / (chord_m + 1e-3) - 1).relu()


def imbalance(clearance_m: Tensor, margin_m: Tensor) -> Tensor:
    return (clearance_m - margin_m).square().sum(-1)


class Critic(nn.Module):  # type: ignore[misc]
    """`kind` is one of `CRITICS`: the whole critic, one with a fixed margin, or one less a term."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.margin = MarginHead()
        self.raw_weights = nn.Parameter(torch.tensor([10.0, 5.0, 5.0, 3.0]))
        self.raw_scale = nn.Parameter(torch.tensor(-2.0))
        self.bias = nn.Parameter(torch.tensor(2.0))

    @property
    def weights(self) -> Tensor:
        """Of the barrier residual, roughness, the detour and imbalance."""
        return functional.softplus(self.raw_weights)

    def forward(self, paths: Measured) -> Tensor:
        """The value of each path, which is never above zero."""
        points_m, clearance_m, passage_m, speed_mps = paths
        margin_m = self.margin(passage_m, speed_mps)
        if self.kind == "fixed":
            margin_m = torch.full_like(margin_m, FIXED_MARGIN_M)
        barrier, rough, detour, balance = self.weights
        costs = {
            "safety": unsafe_count(clearance_m, margin_m, self.training)
            + barrier * barrier_residual(clearance_m),
            "efficiency": rough * roughness(points_m)
            + detour * gated_detour(points_m, clearance_m, margin_m),
            "balance": balance * imbalance(clearance_m, margin_m),
        }
        return -sum(cost for term, cost in costs.items() if self.kind != f"no_{term}")

    def loss(self, pairs: Measured) -> Tensor:
        """The discriminator's, for pairs (n, 2) of an expert's path and another."""
        logits = functional.softplus(self.raw_scale) * self(pairs) + self.bias
        return (functional.softplus(-logits[:, 0]) + functional.softplus(logits[:, 1])).mean()


class Teachers(nn.Module):  # type: ignore[misc]
    """One critic of each kind, trained side by side."""

    def __init__(self) -> None:
        super().__init__()
        self.critics = nn.ModuleList(Critic(kind) for kind in CRITICS)

    def forward(
        self, points_m: Tensor, clearance_m: Tensor, passage_m: Tensor, speed_mps: Tensor
    ) -> Tensor:
        """(..., critics)."""
        paths = Measured(points_m, clearance_m, passage_m, speed_mps)
        return torch.stack([critic(paths) for critic in self.critics], -1)
