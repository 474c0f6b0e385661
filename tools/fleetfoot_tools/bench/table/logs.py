"""Recording, reading and replaying logs."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mcap.reader import make_reader
from mcap.writer import Writer

from fleetfoot.navigator import Navigator
from fleetfoot.robot.loading import load_robot
from fleetfoot.runtime.journal_records import Snapshot, Step
from fleetfoot.runtime.recorder.clips import Clips
from fleetfoot.runtime.recorder.container import joined
from fleetfoot.runtime.recorder.recording import Recording
from fleetfoot.runtime.recorder.store import Store
from fleetfoot.runtime.recorder.translate import replayable
from fleetfoot_tools.bench.table.budgets import Row, against_peer, against_real_time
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
    yield against_peer("log info", partial(summarise, folder), partial(_mcap_reads, files), "mcap")
    for name, some in (("one second", entries[:21]), ("a whole run", entries)):
        steps = (entry for entry in some if isinstance(entry, Step))
        sensed = [bytes(frame.data.data) for step in steps for frame in step.cycle.frames]
        work, peer = partial(_record, some), partial(_mcap_writes, sensed)
        yield against_peer(f"record, {name}", work, peer, "mcap, for the frames alone")
    replay_run(entries[:2], WhatIf())  # Loads the kernels.
    replay = lambda: replay_run(replayable(joined(open_runs(folder)[-1])), WhatIf())  # noqa: E731
    yield against_real_time("replay, own log", timed_ms(replay), lasts_s)
    if data:
        with open_bag(data / "recordings" / "ros" / "people_walking.bag") as bag:
            recording = foreign.Recording(bag, load_robot("jackal"), {}, None)
            navigator, runs = Navigator(recording.robot), []
            took_ms = timed_ms(lambda: runs.append(remap(navigator, recording)))
        yield against_real_time("replay, ROS bag", took_ms, runs[0].duration_s)


def _mcap_reads(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            for _ in make_reader(file, validate_crcs=True).iter_messages():
                pass


def _mcap_writes(frames: list[bytes]) -> None:
    with tempfile.TemporaryFile() as file:
        writer = Writer(file)
        writer.start()
        channel = writer.register_channel("frames", "raw", 0)
        for number, frame in enumerate(frames):
            writer.add_message(channel, number, frame, number)
        writer.finish()  # type: ignore[no-untyped-call]
        file.flush()
        os.fsync(file.fileno())


def _record(entries: list[Snapshot | Step]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder), _QUOTA_MB)
        clips = Clips(store)
        recording = Recording(store, clips)
        for entry in entries:
            recording.take([entry], now_s=entry.t)
        recording.close()
        clips.close()
