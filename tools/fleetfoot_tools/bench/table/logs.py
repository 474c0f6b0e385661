"""Recording, reading and replaying logs."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fleetfoot.navigator import Navigator
from fleetfoot.robot.loading import load_robot
from fleetfoot.runtime.journal_records import Snapshot, Step
from fleetfoot.runtime.recorder.clips import Clips
from fleetfoot.runtime.recorder.container import joined
from fleetfoot.runtime.recorder.recording import Recording
from fleetfoot.runtime.recorder.store import Store
from fleetfoot.runtime.recorder.translate import replayable
from fleetfoot_tools.bench.table.budgets import Row, against_floor, against_real_time, synced_write
from fleetfoot_tools.bench.timing import timed_ms
from fleetfoot_tools.logs import foreign
from fleetfoot_tools.logs.bag import open_bag
from fleetfoot_tools.logs.own import open_runs
from fleetfoot_tools.logs.remap import remap
from fleetfoot_tools.logs.replaying import WhatIf, replay_run
from fleetfoot_tools.logs.summary import summarise

_QUOTA_MB = 10_000


def rows(folder: Path, data: Path | None) -> Iterator[Row]:
    """`folder` holds the log of one run."""
    entries = list(replayable(joined(open_runs(folder)[-1])))
    lasts_s, files = entries[-1].t - entries[0].t, sorted(folder.glob("*.mcap"))
    read = lambda: [file.read_bytes() for file in files]  # noqa: E731
    yield against_floor("log info", partial(summarise, folder), read, "reading the files")
    for name, some in (("one second", entries[:21]), ("a whole run", entries)):
        steps = (entry for entry in some if isinstance(entry, Step))
        sensed = bytes(sum(len(f.data.data) for step in steps for f in step.cycle.frames))
        work, floor = partial(_record, some), partial(synced_write, sensed)
        yield against_floor(f"record, {name}", work, floor, "a synced write of the frames")
    replay_run(entries[:2], WhatIf())  # Loads the kernels.
    replay = lambda: replay_run(replayable(joined(open_runs(folder)[-1])), WhatIf())  # noqa: E731
    yield against_real_time("replay, own log", timed_ms(replay), lasts_s)
    if data:
        with open_bag(data / "recordings" / "ros" / "people_walking.bag") as bag:
            recording = foreign.Recording(bag, load_robot("jackal"), {}, None)
            navigator, runs = Navigator(recording.robot), []
            took_ms = timed_ms(lambda: runs.append(remap(navigator, recording)))
        yield against_real_time("replay, ROS bag", took_ms, runs[0].duration_s)


def _record(entries: list[Snapshot | Step]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder), _QUOTA_MB)
        clips = Clips(store)
        recording = Recording(store, clips)
        for entry in entries:
            recording.take([entry], now_s=entry.t)
        recording.close()
        clips.close()
