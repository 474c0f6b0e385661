"""From a view, a body and perhaps a goal, to a context vector and a plane of local detail."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from fleetfoot_models.diffusion.layout import (
    BODY,
    COLOUR,
    FAR,
    FAR_CELL_M,
    FLOOR,
    NEAR,
    OBSTACLE,
    SHADES,
    SIDE,
)

CONTEXT = 192
DETAIL = 24
_WIDTH, _HEADS, _LAYERS, _READERS = 128, 4, 3, 4
_GOAL_REACH_M = 12.0
"""A goal further off than this only gives a direction."""


class _Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation)

    def forward(self, planes: Tensor) -> Tensor:
        return planes + self.conv(planes.relu())


class _Attention(nn.Module):  # type: ignore[misc]
    """A transformer layer. The last one works out only the tokens that are read."""

    def __init__(self, kept: int | None) -> None:
        super().__init__()
        self.kept = kept
        self.norm = nn.LayerNorm(_WIDTH)
        self.query, self.out = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.key_value = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.Linear(_WIDTH, 2 * _WIDTH),
            nn.ReLU(),
            nn.Linear(2 * _WIDTH, _WIDTH),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm(tokens)
        parts = (self.query(normed[:, : self.kept]), *self.key_value(normed).chunk(2, -1))
        heads = (part.unflatten(-1, (_HEADS, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        tokens = tokens[:, : self.kept] + self.out(mixed)
        return tokens + self.mlp(tokens)


class Encoder(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        colours = [(1, *rgb) for rgb in itertools.product(range(SHADES), repeat=3)]
        palette = torch.tensor([(0, 0, 0, 0), *colours]) / torch.tensor([2] + [2 * SHADES] * 3)
        axis_m = (torch.arange(SIDE // 4) + 0.5 - SIDE // 8) * 4 * FAR_CELL_M
        places_m = torch.stack(torch.meshgrid(axis_m, axis_m, indexing="ij"))
        kinds = torch.arange(FLOOR, OBSTACLE + 1, dtype=torch.float32)
        for name, table in (("palette", palette), ("places_m", places_m), ("kinds", kinds)):
            self.register_buffer(name, table, persistent=False)
        self.near = nn.Sequential(
            nn.Conv2d(8, DETAIL, 4, 2, 1), _Residual(DETAIL, 1), _Residual(DETAIL, 2)
        )
        self.near_tokens = nn.Sequential(nn.ReLU(), nn.Conv2d(DETAIL, _WIDTH, 4, 4))
        self.far = nn.Conv2d(4, 48, 6, 4, 1)
        self.far_hints = nn.Conv2d(8, 48, 1)
        self.far_tokens = nn.Sequential(
            *(_Residual(48, dilation) for dilation in (1, 1, 2, 1)),
            nn.ReLU(),
            nn.Conv2d(48, _WIDTH, 2, 2),
        )
        self.body = nn.Linear(len(BODY), _WIDTH)
        self.body_detail = nn.Linear(len(BODY), DETAIL)
        self.goal = nn.Sequential(nn.Linear(7, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.positions = nn.Parameter(0.2 * torch.randn(_READERS + 2 * (SIDE // 8) ** 2, _WIDTH))
        self.layers = nn.Sequential(
            *(_Attention(None) for _ in range(_LAYERS - 1)), _Attention(_READERS)
        )
        self.context = nn.Sequential(
            nn.LayerNorm(_READERS * _WIDTH), nn.Linear(_READERS * _WIDTH, CONTEXT)
        )

    def forward(self, view: Tensor, body: Tensor, goal: Tensor) -> tuple[Tensor, Tensor]:
        """`goal` is x, y, and 1 if there is a goal or else 0. The detail does not depend on it."""
        near, far = ((view[:, plane, :, :, None] == self.kinds).float() for plane in (NEAR, FAR))
        near = torch.cat([near, self.palette[view[:, COLOUR].long()]], -1)
        detail = self.near(near.permute(0, 3, 1, 2))

        given, distance_m = goal[:, 2:], goal[:, :2].norm(dim=-1, keepdim=True).clamp(min=1e-3)
        way, distance_m = goal[:, :2] / distance_m, distance_m.clamp(max=_GOAL_REACH_M)
        goal_m = way * distance_m
        nearness = (way * distance_m.clamp(max=2.5), distance_m / 4)
        aim = self.goal(torch.cat([way, goal_m / 4, *nearness], -1) * given)[:, None]
        coarse = self.far(far.permute(0, 3, 1, 2)) + self.far_hints(self._hints(goal_m, given))

        near_tokens = self.near_tokens(detail + self.body_detail(body)[:, :, None, None])
        grids = [grid.flatten(2).transpose(1, 2) for grid in (near_tokens, self.far_tokens(coarse))]
        readers = (aim + self.body(body)[:, None]).expand(-1, _READERS, -1)
        tokens = torch.cat([readers, grids[0] + aim, grids[1]], 1) + self.positions
        return self.context(self.layers(tokens).flatten(1)), detail

    def _hints(self, goal_m: Tensor, given: Tensor) -> Tensor:
        """Where each patch of the far view lies, from the body and from the goal."""
        to_goal_m = goal_m[:, :, None, None] - self.places_m
        to_go_m = to_goal_m.norm(dim=1, keepdim=True)
        places_m = self.places_m.expand_as(to_goal_m)
        from_body_m = places_m.norm(dim=1, keepdim=True)
        detour_m = to_go_m + from_body_m - goal_m.norm(dim=-1)[:, None, None, None]
        of_goal = [
            to_goal_m / (to_go_m + 0.5),
            2 * (-to_go_m).exp(),
            (-detour_m).exp(),
            to_go_m / 8,
        ]
        of_body = [places_m / 4, 2 * (-from_body_m).exp()]
        return torch.cat([torch.cat(of_goal, 1) * given[:, :, None, None], *of_body], 1)
