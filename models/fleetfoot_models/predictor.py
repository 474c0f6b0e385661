"""The future-range predictor: a polar image and a batch of rays in, a range and a scale out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAST_SCALE_M = 0.01


class Predictor(nn.Module):  # type: ignore[misc]
    """The rays' first feature is the range that plain geometry gives, and the fourth its limit."""

    def __init__(self, channels: int, features: int, taps: int, width: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, width, 3, padding=(0, 1))
        self.second = nn.Conv2d(width, width, 3, padding=(0, 1), dilation=(2, 1))
        self.overall = nn.Linear(width, width)
        self.read = nn.Linear(taps * width + features, hidden)
        self.think = nn.Linear(hidden, hidden)
        self.answer = nn.Linear(hidden, 3)

    def forward(self, image: Tensor, rays: Tensor, taps: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, channels, bearings, rings), (batch, n, features) and (batch, n, taps)."""
        wrapped = torch.cat([image[:, :, -3:], image, image[:, :, :3]], 2) * 0.3
        near = functional.relu(self.first(wrapped))
        air = self.overall(near.mean((2, 3)))[:, :, None, None]
        cells = (near[:, :, 2:-2] + functional.relu(self.second(near) + air)).flatten(2)
        batch, width, count = cells.shape
        rows = taps + count * torch.arange(batch, device=taps.device)[:, None, None]
        seen = cells.transpose(1, 2).reshape(-1, width).index_select(0, rows.flatten())
        seen = seen.reshape(batch, -1, taps.shape[2] * width)
        hidden = functional.relu(self.read(torch.cat([seen, rays.to(seen.dtype)], 2)))
        trust, guess, scale = self.answer(functional.relu(self.think(hidden))).float().unbind(2)
        traced_m, longest_m = rays[..., 0], rays[..., 3]
        range_m = traced_m + 0.1 * guess + torch.sigmoid(trust) * (longest_m - traced_m)
        range_m = torch.minimum(functional.relu(range_m), longest_m)
        return range_m, LEAST_SCALE_M + functional.softplus(scale - 1)


def loss(range_m: Tensor, scale_m: Tensor, true_m: Tensor, pull: float = 1.0) -> Tensor:
    """Gaussian likelihood, with an L1 term that steadies the range where the scale is large."""
    error_m = (true_m - range_m).abs()
    return (0.5 * (error_m / scale_m) ** 2 + scale_m.log() + pull * error_m).mean()
