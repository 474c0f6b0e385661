"""The one training loop: seeded, resumable, and on a GPU where there is one."""

import math
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fleetfoot_tools.train import archives

Loss = Callable[[Any, dict[str, Any]], Any]
"""From the model and a batch to a scalar, or to a dict of scalars whose "loss" is minimised."""

REPORT_S, CHECKPOINT_S = 10.0, 60.0
_EAGER_STEPS = 3


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float = 1e-3
    """AdamW's peak. It rises over the first 3% of the steps, then falls as a cosine."""
    weight_decay: float = 1e-2
    clip: float = 1.0
    average: float = 0.0
    """If set, the result is a moving average of the parameters with this decay."""
    seed: int = 0

    def rate_at(self, step: int) -> float:
        rise = min(1.0, (step + 1) / (0.03 * self.steps))
        return self.rate * rise * 0.5 * (1 + math.cos(math.pi * step / self.steps))


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def fit(
    build: Callable[[], Any],
    loss: Loss,
    data: Mapping[str, Any],
    schedule: Schedule,
    checkpoint: Path,
    *,
    label: str = "training",
    amp: bool = True,
    graphed: bool = True,
) -> Any:
    """Train `build()` on random rows of `data`, and return it in eval mode on `best_device()`.

    The arrays stay on the device in their own types, so `loss` converts and augments each batch.
    It may draw from torch's generator. On a GPU, `amp` runs it in bfloat16, and `graphed` makes
    the whole step one CUDA graph unless `loss` is seen to wait for the host. A checkpoint is taken
    up only if it is for the same model shape, data and schedule.
    """
    torch.manual_seed(schedule.seed)
    trainer = _Trainer(build(), loss, data, schedule, amp)
    identity = _identity(trainer.model, data, schedule)
    saved = archives.read(checkpoint)
    first = 0
    if saved is not None and saved["identity"] == identity:
        first = trainer.restore(saved)
        _say(f"{label}: carrying on from step {first} of {checkpoint}")
    step_once = trainer.step
    started_s = reported_s = saved_s = time.monotonic()
    reported = first
    for step in range(first, schedule.steps):
        trainer.set_rate(schedule.rate_at(step))
        if graphed and trainer.on_gpu and step == first + _EAGER_STEPS:
            step_once = trainer.captured(label)
        if trainer.on_gpu and step < first + _EAGER_STEPS:
            trainer.watched_step()
        else:
            step_once()
        now_s, done = time.monotonic(), step + 1
        if now_s - reported_s >= REPORT_S or done == schedule.steps:
            means = trainer.means(done - reported)
            if not math.isfinite(means["loss"]):
                raise FloatingPointError(f"{label} diverged by step {done}")
            left_s = (now_s - started_s) / (done - first) * (schedule.steps - done)
            figures = ", ".join(f"{name} {value:.4g}" for name, value in means.items())
            _say(f"{label}: step {done}/{schedule.steps}, {figures}, {left_s:.0f} s left")
            reported_s, reported = now_s, done
            if now_s - saved_s >= CHECKPOINT_S or done == schedule.steps:
                archives.write(checkpoint, {"identity": identity, **trainer.state(done)})
                saved_s = now_s
    return trainer.result()


class _Trainer:
    def __init__(
        self, model: Any, loss: Loss, data: Mapping[str, Any], schedule: Schedule, amp: bool
    ) -> None:
        self._device = device = best_device()
        self.on_gpu = device == "cuda"
        self.model = model.to(device).train()
        self._loss, self._schedule = loss, schedule
        self._amp = amp and self.on_gpu and torch.cuda.is_bf16_supported()
        self._data = {name: torch.as_tensor(array).to(device) for name, array in data.items()}
        (self._rows,) = {len(array) for array in self._data.values()}
        self._parameters = [p for p in self.model.parameters() if p.requires_grad]
        self._averages = [p.detach().clone() for p in self._parameters if schedule.average]
        self._rate = torch.zeros((), device=device)
        self._optimiser = torch.optim.AdamW(
            [
                {"params": [p for p in self._parameters if p.ndim > 1]},
                {"params": [p for p in self._parameters if p.ndim <= 1], "weight_decay": 0.0},
            ],
            lr=self._rate,
            weight_decay=schedule.weight_decay,
            fused=True,
            capturable=self.on_gpu,
        )
        self._sums: dict[str, Any] = {}
        self._random = torch.cuda if self.on_gpu else torch
        self._waits = False
        self._side = torch.cuda.Stream() if self.on_gpu else None
        torch.backends.cudnn.benchmark = True

    def set_rate(self, rate: float) -> None:
        self._rate.fill_(rate)

    def step(self) -> None:
        rows = torch.randint(self._rows, (self._schedule.batch,), device=self._device)
        batch = {name: array.index_select(0, rows) for name, array in self._data.items()}
        self._optimiser.zero_grad()
        with torch.autocast(self._device, torch.bfloat16, self._amp, cache_enabled=False):
            terms = self._loss(self.model, batch)
        terms = terms if isinstance(terms, dict) else {"loss": terms}
        terms["loss"].backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, self._schedule.clip, foreach=True)
        self._optimiser.step()
        with torch.no_grad():
            if self._averages:
                torch._foreach_lerp_(self._averages, self._parameters, 1 - self._schedule.average)
            for name, value in terms.items():
                if name not in self._sums:
                    self._sums[name] = torch.zeros((), device=self._device)
                self._sums[name] += value

    def watched_step(self) -> None:
        """A step on the stream that will be captured, noting whether it waits for the host."""
        torch.cuda.synchronize()
        with warnings.catch_warnings(record=True) as caught, torch.cuda.stream(self._side):
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self.step()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        self._waits = any("called a synchronizing" in str(each.message) for each in caught)

    def captured(self, label: str) -> Callable[[], None]:
        """Small networks spend most of an eager step launching kernels."""
        if self._waits:
            _say(f"{label}: the loss waits for the host, so steps are not CUDA graphs")
            return self.step
        graph = torch.cuda.CUDAGraph()
        self._optimiser.zero_grad()
        with torch.cuda.graph(graph, stream=self._side):
            self.step()
        replay: Callable[[], None] = graph.replay
        return replay

    def means(self, steps: int) -> dict[str, float]:
        means = {name: float(total) / steps for name, total in self._sums.items()}
        for total in self._sums.values():
            total.zero_()
        return means

    def state(self, step: int) -> dict[str, Any]:
        tensors = {f"random/{self._device}": self._random.get_rng_state(), **self._tensors()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": value for name, value in moments.items()}
        return {"step": step, **{name: x.detach().cpu().numpy() for name, x in tensors.items()}}

    def restore(self, saved: archives.Arrays) -> int:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(saved[name]))
        moments: dict[int, dict[str, Any]] = {}
        for key, value in saved.items():
            if key.startswith("adam/"):
                _, index, name = key.split("/")
                moments.setdefault(int(index), {})[name] = torch.from_numpy(value)
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate  # Loading made a copy.
        if (random := saved.get(f"random/{self._device}")) is not None:
            self._random.set_rng_state(torch.from_numpy(random))
        return int(saved["step"])

    def result(self) -> Any:
        self._optimiser.zero_grad()
        with torch.no_grad():
            for parameter, average in zip(self._parameters, self._averages, strict=False):
                parameter.copy_(average)
        return self.model.eval()

    def _tensors(self) -> dict[str, Any]:
        model = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        return model | {f"average/{index}": value for index, value in enumerate(self._averages)}


def _identity(model: Any, data: Mapping[str, Any], schedule: Schedule) -> str:
    shapes = {name: tuple(value.shape) for name, value in model.state_dict().items()}
    samples = {
        name: (tuple(array.shape), zlib.crc32(_host_bytes(array[:: len(array) // 256 + 1])))
        for name, array in data.items()
    }
    return repr((schedule, shapes, samples))


def _host_bytes(array: Any) -> bytes:
    return np.asarray(torch.as_tensor(array).detach().cpu().double()).tobytes()


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
