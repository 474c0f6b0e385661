"""How the Navigator calls its learned models. Whether an answer is in time is decided outside."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from fleetfoot.errors import InputError
from fleetfoot_models import weights
from fleetfoot_models.runner import Arrays, Runner

_Packed = dict[str, tuple[str, tuple[int, ...], bytearray]]
_State = tuple[dict[str, tuple[float, _Packed, _Packed]], dict[str, str]]


@dataclass(frozen=True)
class Model:
    name: str
    runner: Runner
    wait_s: float
    """How long a live cycle waits for an answer, from when it asked."""
    life_s: float
    """How much later another cycle may still take the answer up."""


@dataclass(frozen=True, eq=False)
class Question:
    model: Model
    asked_s: float
    inputs: Arrays
    kept: Arrays


Reply = Arrays | str | None
"""The outputs, or why there will be none, or None while they are not ready."""


class Source(Protocol):
    """Where answers come from."""

    def start(self, question: Question) -> None: ...

    def reply(self, question: Question) -> Reply: ...


class InLine:
    """Every answer is in time."""

    def start(self, question: Question) -> None:
        pass

    def reply(self, question: Question) -> Reply:
        return infer(question)


def infer(question: Question) -> Arrays | str:
    try:
        outputs = question.model.runner.run(question.inputs)
    except Exception as error:  # The geometric planner must carry on, whatever went wrong.
        return f"failed ({error})"
    if all(np.isfinite(values).all() for values in outputs.values()):
        return outputs
    return "failed (its output is not finite)"


class Models:
    """Each model has one question open at a time."""

    SAVED = ("state",)

    def __init__(self, folder: str | None = None, device: str = "auto") -> None:
        self.source: Source = InLine()
        """The live agent and replay put in their own."""
        self.in_use: dict[str, Model] = {}
        self._folder, self._device = folder, device
        self.reset()

    def use(self, name: str, *, wait_s: float = 0.0, life_s: float = 0.0) -> weights.Weights:
        """Load a model and prove it by an inference. `Model` explains the two times."""
        try:
            runner = _runner(weights.load(name, self._folder), self._device)
        except weights.ModelError as error:
            raise InputError(str(error)) from None
        self.in_use[name] = Model(name, runner, wait_s, life_s)
        return runner.weights

    def reset(self) -> None:
        self._now_s = -math.inf
        self._open: dict[str, Question] = {}
        self._troubles: dict[str, str] = {}

    def advance(self, now_s: float) -> None:
        """Start a cycle, and give up on questions that are now too old."""
        self._now_s = now_s
        for name, question in list(self._open.items()):
            if not 0 <= now_s - question.asked_s <= question.model.life_s:
                del self._open[name]
                self._troubles[name] = "is late"

    def waiting(self, name: str) -> bool:
        """Whether a question is open, so that `ask` would do nothing."""
        return name in self._open

    def ask(
        self, name: str, inputs: Mapping[str, ArrayLike], keep: Mapping[str, ArrayLike] = {}
    ) -> None:
        """`keep` comes back among the outputs: the pose and time of the question, for instance."""
        if name not in self._open:
            question = Question(self.in_use[name], self._now_s, _copied(inputs), _copied(keep))
            self._open[name] = question
            self.source.start(question)

    def answer(self, name: str) -> Arrays | None:
        """The outputs for the open question, once only. None if not ready, late or failed."""
        if (question := self._open.get(name)) is None:
            return None
        reply = self.source.reply(question)
        if reply is None and question.model.life_s > 0:
            return None
        del self._open[name]
        if not isinstance(reply, dict):
            self._troubles[name] = reply or "is late"
            return None
        self._troubles.pop(name, None)
        return {**question.kept, **reply}

    def trouble(self, name: str) -> str:
        """Why the model's latest question went unanswered, for `Command.reason`. Else empty."""
        return f"the {name} model {self._troubles[name]}" if name in self._troubles else ""

    @property
    def checksums(self) -> dict[str, str]:
        return {name: model.runner.weights.checksum for name, model in self.in_use.items()}

    @property
    def state(self) -> bytes:
        questions = {
            name: (question.asked_s, _packed(question.inputs), _packed(question.kept))
            for name, question in self._open.items()
        }
        return msgspec.msgpack.encode((questions, self._troubles))

    @state.setter
    def state(self, blob: bytes) -> None:
        questions, self._troubles = msgspec.msgpack.decode(blob, type=_State)
        self._open = {
            name: Question(self.in_use[name], asked_s, _unpacked(inputs), _unpacked(kept))
            for name, (asked_s, inputs, kept) in questions.items()
            if name in self.in_use
        }
        for question in self._open.values():
            self.source.start(question)


_runner = lru_cache(maxsize=8)(Runner)
"""Evaluations build a Navigator for each episode, and a change of robot rebuilds its parts."""


def _copied(arrays: Mapping[str, ArrayLike]) -> Arrays:
    return {name: np.array(values, order="C") for name, values in arrays.items()}


def _packed(arrays: Arrays) -> _Packed:
    return {name: (a.dtype.str, a.shape, bytearray(a.tobytes())) for name, a in arrays.items()}


def _unpacked(packed: _Packed) -> Arrays:
    return {
        name: np.frombuffer(data, dtype).reshape(shape)
        for name, (dtype, shape, data) in packed.items()
    }
