"""`bench footprint`: what the agent, the guard and the recorder take while the robot drives."""

import os
import re
import tempfile
import time
from pathlib import Path

from fleetfoot.runtime.journal_records import Snapshot, Step
from fleetfoot.runtime.recorder.container import joined
from fleetfoot.runtime.recorder.translate import replayable
from fleetfoot_tools.bench.loop import shuttle
from fleetfoot_tools.bench.rig import Rig
from fleetfoot_tools.logs.own import open_runs
from fleetfoot_tools.logs.replaying import WhatIf, replay_run
from fleetfoot_tools.sim.course import COURSE
from fleetfoot_tools.sim.faults import REALISTIC


def measure(seconds: int = 60, robot: str = "go2") -> dict[str, float]:
    """`resident_mb` adds up each process's peak, so pages that two share are counted twice."""
    with tempfile.TemporaryDirectory() as folder:
        with Rig(Path(folder), robot, COURSE, faults=REALISTIC, max_speed=1.0, units=True) as rig:
            rig.end("agent")  # The first start may have had to compile.
            rig.start("agent")
            rig.wait_until_answering()
            rig.wait_until_ready()
            ids = {unit: process.pid for unit, process in rig.processes.items()}
            started_s, before_s = time.monotonic(), {unit: _cpu_s(ids[unit]) for unit in ids}
            shuttle(rig, seconds)
            elapsed_s = time.monotonic() - started_s
            cores = {f"{u}_cores": (_cpu_s(ids[u]) - before_s[u]) / elapsed_s for u in ids}
            peaks = {f"{unit}_mb": _memory_mb(ids[unit], "status", "VmHWM") for unit in ids}
            shares_mb = sum(_memory_mb(pid, "smaps_rollup", "Pss") for pid in ids.values())
        speed = _replay_speed(Path(folder) / "logs")
    return {
        "cores": sum(cores.values()),
        "resident_mb": sum(peaks.values()),
        "proportional_mb": shares_mb,
        **cores,
        **peaks,
        "replay_times_real_time": speed,
    }


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _memory_mb(pid: int, file: str, key: str) -> float:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(re.findall(rf"(?m)^{key}:\s*(\d+)", text)[0]) * 1024 / 1e6


def _replay_speed(logs: Path) -> float:
    """From the first cycle on, so loading the kernels is left out."""
    marks: list[tuple[float, float]] = []

    def noted(entry: Snapshot | Step) -> Snapshot | Step:
        marks.append((entry.t, time.process_time()))
        return entry

    replay_run(map(noted, replayable(joined(open_runs(logs)[-1]))), WhatIf())
    return (marks[-1][0] - marks[1][0]) / (marks[-1][1] - marks[1][1])
