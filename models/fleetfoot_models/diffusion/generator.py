"""The diffusion model: a conditional U-Net that turns noise into the strides of a path."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from fleetfoot_models.diffusion.encoder import CONTEXT, DETAIL, Encoder
from fleetfoot_models.diffusion.layout import STRIDE_M, WAYPOINTS
from fleetfoot_models.diffusion.sampling import read, strides

SAMPLING_TIMES = (0.94, 0.85, 0.68, 0.4)
"""Neighbouring strides are alike, so which way a path goes is settled while noise is still high."""
_SNR_CLIP = (1.0, 5.0)
_FINE, _COARSE, _BOTTOM, _MENDING = 32, 48, 192, 48


def signal_share(time: Tensor) -> Tensor:
    """The squared-cosine schedule, from 1 at time 0 to 0 at time 1."""
    return torch.cos((time + 0.008) / 1.008 * math.pi / 2).square()


_SHARES = signal_share(torch.tensor(SAMPLING_TIMES)).tolist()


def snr_weight(time: Tensor) -> Tensor:
    """Clipped below as well as above, or nothing would be learnt where the way is chosen."""
    share = signal_share(time)
    return (share / (1 - share)).clamp(*_SNR_CLIP)


class Block(nn.Module):  # type: ignore[misc]
    """A residual convolution along paths (..., waypoints, channels), steered by a context."""

    def __init__(self, channels: int, context: int, span: int = 3) -> None:
        super().__init__()
        self.span = span
        self.norm = nn.LayerNorm(channels)
        self.inner, self.outer = nn.Linear(span * channels, channels), nn.Linear(channels, channels)
        self.steering = nn.Linear(context, 2 * channels)

    def forward(self, paths: Tensor, context: Tensor) -> Tensor:
        window = self.norm(paths)
        if self.span > 1:  # As one matrix product, which beats convolution on lines this short.
            padded = functional.pad(window, (0, 0, 1, 1))
            window = torch.cat([padded[..., :-2, :], window, padded[..., 2:, :]], -1)
        scale, shift = self.steering(context)[..., None, :].chunk(2, -1)
        return paths + self.outer(torch.addcmul(shift, self.inner(window), 1 + scale).relu())


class Denoiser(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        flat = WAYPOINTS // 4 * _COARSE
        self.time = nn.Sequential(nn.Linear(3, 64), nn.SiLU(), nn.Linear(64, CONTEXT))
        self.enter = nn.Linear(2, _FINE)
        self.order = nn.Parameter(0.1 * torch.randn(WAYPOINTS, _FINE))
        self.down = nn.ModuleList([nn.Linear(4 * _FINE, _COARSE), nn.Linear(flat, _BOTTOM)])
        self.up = nn.ModuleList([nn.Linear(_BOTTOM, flat), nn.Linear(_COARSE, 4 * _FINE)])
        self.coarse = nn.ModuleList(Block(_COARSE, CONTEXT) for _ in range(2))
        self.bottom = nn.ModuleList(Block(_BOTTOM, CONTEXT, 1) for _ in range(3))
        self.fine = Block(_FINE, CONTEXT)
        self.leave = nn.Linear(_FINE, 2)
        self.look = nn.Linear(_FINE + DETAIL + 2, _MENDING)
        self.mending = nn.ModuleList(Block(_MENDING, CONTEXT) for _ in range(2))
        self.mend = nn.Linear(_MENDING, 2)
        for last in (self.leave, self.mend):
            nn.init.zeros_(last.weight)

    def timed(self, context: Tensor, time: Tensor) -> Tensor:
        """The context (n, channels) at each time (n, k)."""
        signal = signal_share(time).sqrt()
        clock = self.time(torch.stack([signal, 2 * time - 1, (signal + 0.02).log()], -1))
        return functional.silu(context[:, None] + clock)

    def forward(self, noisy: Tensor, context: Tensor, detail: Tensor) -> tuple[Tensor, Tensor]:
        """Two guesses at the clean paths, in metres: a draft, and the draft mended by looking at
        the detail under it. `noisy` is (n, k, waypoints, 2), in strides; `context` is `timed`.
        """
        lead = noisy.shape[:2]
        fine = self.enter(noisy) + self.order
        coarse = self.coarse[0](self.down[0](fine.reshape(*lead, WAYPOINTS // 4, -1)), context)
        bottom = self.down[1](coarse.reshape(*lead, 1, -1))
        for block in self.bottom:
            bottom = block(bottom, context)
        coarse = self.coarse[1](coarse + self.up[0](bottom).reshape(coarse.shape), context)
        fine = self.fine(fine + self.up[1](coarse).reshape(fine.shape), context)
        steps = self.leave(fine).float()
        draft_m = STRIDE_M * steps.cumsum(-2)

        under = read(detail, draft_m.detach())
        mending = self.look(torch.cat([fine, under.to(fine.dtype), steps.to(fine.dtype)], -1))
        for block in self.mending:
            mending = block(mending, context)
        return draft_m, draft_m + STRIDE_M * self.mend(mending).float()


class Generator(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.denoiser = Encoder(), Denoiser()
        self.distances = nn.Conv2d(DETAIL, 4, 1)
        self.register_buffer("times", torch.tensor([SAMPLING_TIMES]), persistent=False)

    def forward(self, view: Tensor, body: Tensor, goal: Tensor, noise: Tensor) -> Tensor:
        return self.sample(noise, *self.encoder(view, body, goal))

    def sample(self, noise: Tensor, context: Tensor, detail: Tensor) -> Tensor:
        """Paths (n, k, waypoints, 2) in metres, by deterministic steps from noise of that shape."""
        noisy = noise
        contexts = self.denoiser.timed(context, self.times).split(1, 1)
        for timed, share, next_share in zip(contexts, _SHARES, _SHARES[1:], strict=False):
            kept = math.sqrt((1 - next_share) / (1 - share))
            clean = (math.sqrt(next_share) - kept * math.sqrt(share)) / STRIDE_M
            noisy = kept * noisy + clean * strides(self.denoiser(noisy, timed, detail)[1])
        return self.denoiser(noisy, contexts[-1], detail)[1]

    def loss(
        self, view: Tensor, body: Tensor, goal: Tensor, path_m: Tensor, field_m: Tensor, draws: int
    ) -> dict[str, Tensor]:
        """Each path is noised `draws` times, since the encoder is the dear part."""
        context, detail = self.encoder(view, body, goal)
        path_m = path_m[:, None]
        clean = (strides(path_m) / STRIDE_M).expand(-1, draws, -1, -1)
        time = 0.3 + 0.67 * torch.rand_like(clean[:, :, 0, 0]) ** 0.6
        share = signal_share(time)[..., None, None]
        noisy = share.sqrt() * clean + (1 - share).sqrt() * torch.randn_like(clean)
        errors = 0
        for guess_m in self.denoiser(noisy, self.denoiser.timed(context, time), detail.float()):
            of_strides = (strides(guess_m) / STRIDE_M - clean).square()
            of_places = functional.smooth_l1_loss(
                guess_m, path_m.expand_as(guess_m), reduction="none", beta=0.05
            )
            errors = errors + (of_strides + 0.5 * of_places).mean((-1, -2))
        # The selector judges clearance from the detail, so the detail must be made to hold it.
        distances_m = functional.pixel_shuffle(self.distances(detail.relu()).float(), 2)
        judged = functional.smooth_l1_loss(distances_m, field_m.clamp(-0.1, 0.7), beta=0.05)
        denoised = (snr_weight(time) * errors).mean()
        return {"loss": denoised + 0.5 * judged, "paths": denoised, "distances": judged}
