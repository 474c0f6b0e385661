"""The student, which scores paths from the view alone; and the whole policy, as it is exported."""

import torch
from torch import Tensor, nn

from fleetfoot_models.diffusion.encoder import DETAIL
from fleetfoot_models.diffusion.generator import Block, Generator
from fleetfoot_models.diffusion.layout import BODY, CRITICS, STRIDE_M, WAYPOINTS
from fleetfoot_models.diffusion.sampling import headings, read, spine, strides

_WIDTH, _ASIDE_M = 64, 0.3


def score_of(value: Tensor) -> Tensor:
    """A teacher's value in the same order but on a scale where the worst paths do not dominate."""
    return -torch.log1p(-value / 4)


class Selector(nn.Module):  # type: ignore[misc]
    """It is not told the goal, on which the teacher's value does not depend."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(len(BODY), 32), nn.SiLU())
        self.enter = nn.Linear(5 * DETAIL + 5, _WIDTH)
        self.order = nn.Parameter(0.1 * torch.randn(WAYPOINTS, _WIDTH))
        self.blocks = nn.ModuleList(Block(_WIDTH, 32) for _ in range(3))
        self.leave = nn.Sequential(
            nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, len(CRITICS))
        )

    def forward(self, paths_m: Tensor, detail: Tensor, body: Tensor) -> Tensor:
        """(n, k, critics) for paths (n, k, waypoints, 2)."""
        along, across = headings(paths_m)
        flanks_m = torch.stack([paths_m - _ASIDE_M * across, paths_m + _ASIDE_M * across], -2)
        under = read(detail, torch.cat([spine(paths_m, along, body), flanks_m], -2)).flatten(-2)
        steps = strides(paths_m) / STRIDE_M
        bends = 5 * strides(steps).norm(dim=-1, keepdim=True).clamp(max=0.8)
        tokens = self.enter(torch.cat([under, steps, paths_m, bends], -1)) + self.order
        context = self.body(body)[:, None]
        for block in self.blocks:
            tokens = block(tokens, context)
        return self.leave(tokens.mean(-2))


class Policy(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.generator, self.selector = Generator(), Selector()

    def forward(
        self, view: Tensor, body: Tensor, goal: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Candidate paths and their scores."""
        context, detail = self.generator.encoder(view, body, goal)
        paths_m = self.generator.sample(noise, context, detail)
        return paths_m, self.selector(paths_m, detail, body)
