"""What a log holds, and what it has lost."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from foxglove_schemas_protobuf.Log_pb2 import Log

from fleetfoot.runtime.recorder import topics
from fleetfoot.runtime.recorder.container import LogReader, Message, joined
from fleetfoot.runtime.recorder.store import CLIPS
from fleetfoot_tools.logs.own import Run, open_runs, readers_in, understood

_EVENTS_SHOWN = 20


@dataclass(frozen=True)
class FileSummary:
    path: Path
    size_bytes: int
    cut: bool
    damaged_chunks: int


@dataclass(frozen=True)
class LoggedEvent:
    at_s: float
    """Since the start of the run's first file."""
    kind: str
    text: str
    incident: bool

    @classmethod
    def of(cls, message: Message, start_ns: int) -> "LoggedEvent":
        line = Log.FromString(message.data)
        at_s = (message.time_ns - start_ns) / 1e9
        return cls(at_s, line.name, line.message, line.level == Log.ERROR)


@dataclass(frozen=True)
class RunSummary:
    run: str
    started: datetime
    duration_s: float
    last_s: float
    """The latest record's time on the agent's own clock."""
    robot: str
    planner: str
    seed: int
    machine: str
    versions: dict[str, str]
    weights: dict[str, str]
    settings: dict[str, Any]
    descriptor: dict[str, Any]
    incident: str | None
    """What caused it, if this is a clip."""
    cycles: int
    dropped: dict[str, int]
    topics: dict[str, int]
    events: list[LoggedEvent]


@dataclass
class Summary:
    last_s: float = 0.0
    dropped: int = 0
    files: list[FileSummary] = field(default_factory=list)
    runs: list[RunSummary] = field(default_factory=list)
    clips: list[Path] = field(default_factory=list)


Tracker = Callable[[Run], Iterable[LogReader]]


def summarise(path: Path, track: Tracker = iter) -> Summary:
    """Reads every record and checks every checksum. `track` may show progress through the files."""
    summary = Summary()
    with understood(path):
        for run in open_runs(path):
            summary.runs.append(_summarise_run(run, track))
            summary.files += [
                FileSummary(file.path, file.size_bytes, file.cut, file.damaged) for file in run
            ]
    summary.last_s = summary.runs[-1].last_s
    summary.dropped = sum(sum(run.dropped.values()) for run in summary.runs)
    summary.clips = [reader.path for reader in readers_in(path / CLIPS)]
    return summary


def _summarise_run(run: Run, track: Tracker) -> RunSummary:
    setup = run[0].header.setup
    start_ns = end_ns = run[0].header.start_ns
    counts: Counter[str] = Counter()
    losses = topics.Losses()
    events = []
    for message in joined(track(run)):
        counts[message.channel.topic] += 1
        losses.before(message)
        end_ns = max(end_ns, message.time_ns)
        if message.channel.topic in topics.TEXTS:
            events.append(LoggedEvent.of(message, start_ns))
    return RunSummary(
        run=setup.run,
        started=datetime.fromtimestamp(start_ns // 10**9, timezone.utc),
        duration_s=(end_ns - start_ns) / 1e9,
        last_s=(end_ns - setup.epoch_ns) / 1e9,
        robot=setup.descriptor["name"],
        planner=setup.planner,
        seed=setup.seed,
        machine=setup.machine,
        versions=setup.versions,
        weights=setup.weights,
        settings=setup.settings,
        descriptor=setup.descriptor,
        incident=run[0].header.incident,
        cycles=counts[topics.STEPS],
        dropped=losses.counts,
        topics=dict(sorted(counts.items())),
        events=events,
    )


def summary_lines(summary: Summary) -> list[str]:
    lines = [line for run in summary.runs for line in (*_run_lines(run), "")]
    size_mb = sum(file.size_bytes for file in summary.files) / 1e6
    lines.append(f"files: {len(summary.files)}, {size_mb:.1f} MB")
    for file in summary.files:
        if file.cut:
            lines.append(f"  {file.path.name} is cut or still being written; see log repair")
        if file.damaged_chunks:
            lines.append(f"  {file.path.name} has damaged chunks: {file.damaged_chunks}")
    if summary.clips:
        lines += [f"clips: {len(summary.clips)}", *(f"  {clip}" for clip in summary.clips)]
    return lines


def _run_lines(run: RunSummary) -> list[str]:
    def listed(table: dict[str, Any]) -> str:
        return ", ".join(f"{key} {value}" for key, value in table.items())

    what = f"clip ({run.incident}) of run" if run.incident else "run"
    weights = {name: checksum[:12] for name, checksum in run.weights.items()}
    earlier = len(run.events) - _EVENTS_SHOWN
    return [
        f"{what} {run.run}: {run.robot}, {run.duration_s:.1f} s and {run.cycles} cycles "
        f"from {run.started:%Y-%m-%d %H:%M:%S} UTC",
        f"  settings  planner {run.planner}, seed {run.seed}, {listed(run.settings)}",
        *([f"  weights   {listed(weights)}"] if weights else []),
        f"  made by   {listed(run.versions)}, on {run.machine}",
        f"  dropped   {listed(run.dropped) if any(run.dropped.values()) else 'nothing'}",
        *([f"  {earlier} earlier events are listed with --json"] if earlier > 0 else []),
        *(
            f"  {event.at_s:7.1f} s {'!' if event.incident else ' '} {event.kind}: {event.text}"
            for event in run.events[-_EVENTS_SHOWN:]
        ),
    ]
