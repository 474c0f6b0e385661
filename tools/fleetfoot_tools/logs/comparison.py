"""How a replay's answers compare with the recorded ones."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from fleetfoot.command import Twist
from fleetfoot.runtime.journal_records import Outcome

TOLERANCE_MPS = 0.05
TOLERANCE_RPS = 0.10

Mode = Literal["exact", "tolerance", "what-if"]


@dataclass(frozen=True)
class Answer:
    twist: Twist | None
    """None if the Navigator raised an exception."""
    state: str
    reason: str

    @classmethod
    def of(cls, outcome: Outcome | None, failure: str = "") -> "Answer":
        if outcome is None:
            return cls(None, "failed", failure)
        return cls(outcome.twist, outcome.state, outcome.reason)


@dataclass(frozen=True)
class Difference:
    cycle: int
    at_s: float
    """Since the start of the run's first file."""
    recorded: Answer
    replayed: Answer


@dataclass
class Comparison:
    """One run, replayed."""

    run: str
    mode: Mode
    cycles: int = 0
    skipped: int = 0
    """Cycles that were dropped, or that lie between a drop and the next snapshot."""
    differing: int = 0
    first_difference: Difference | None = None
    worst_mps: float = 0.0
    worst_rps: float = 0.0
    recorded_states: Counter[str] = field(default_factory=Counter)
    replayed_states: Counter[str] = field(default_factory=Counter)
    rebuilt: bool = False
    """Whether a snapshot could not be restored, so that the map came from the frames alone."""
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def comparison_lines(comparison: Comparison) -> list[str]:
    within = f"{TOLERANCE_MPS} m/s and {TOLERANCE_RPS} rad/s"
    exact = comparison.mode == "exact"
    lines = []
    if first := comparison.first_difference:
        lines += [
            f"run {comparison.run}: {comparison.differing} of {comparison.cycles} cycles differ"
            + ("" if exact else f" in state or by more than {within}"),
            f"  first at cycle {first.cycle}, {first.at_s:.2f} s into the log",
            f"    recorded  {_answer_text(first.recorded)}",
            f"    replayed  {_answer_text(first.replayed)}",
            *(["    the plans differ after it"] if first.recorded == first.replayed else []),
        ]
    else:
        verdict = "bit-identical" if exact else f"within {within}"
        lines.append(f"run {comparison.run}: {comparison.cycles} cycles, all {verdict}")
    if first or not exact:
        lines.append(
            f"  largest difference {comparison.worst_mps:.3g} m/s, {comparison.worst_rps:.3g} rad/s"
        )
    if comparison.recorded_states != comparison.replayed_states:
        states = sorted(comparison.recorded_states | comparison.replayed_states)
        lines += [
            f"  {state}: {comparison.recorded_states[state]} cycles recorded, "
            f"{comparison.replayed_states[state]} replayed"
            for state in states
        ]
    if comparison.mode == "what-if":
        lines.append("  Each command is the answer from where the robot really was.")
    if comparison.skipped:
        lines.append(f"  {comparison.skipped} cycles were lost, or skipped to the next snapshot.")
    return lines + [f"  {note}" for note in comparison.notes]


def _answer_text(answer: Answer) -> str:
    twist = "vx {:.6g} vy {:.6g} wz {:.6g}, ".format(*answer.twist) if answer.twist else ""
    return f"{twist}{answer.state}: {answer.reason}"
