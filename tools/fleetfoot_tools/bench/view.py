"""`bench view`: what watching a robot costs the link, and the agent's timing."""

import statistics
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from fleetfoot.client import Target
from fleetfoot.client.session import Session
from fleetfoot.link.codec import encode
from fleetfoot.link.messages import GetView
from fleetfoot.runtime.watch import LINGER_S
from fleetfoot_tools.bench.loop import shuttle, timings
from fleetfoot_tools.bench.rig import Rig
from fleetfoot_tools.sim.course import COURSE
from fleetfoot_tools.sim.faults import REALISTIC

POLL_S = 0.2
_TURNS = 3
_COMPARED = ("command_jitter_p99_ms", "missed_plans", "frame_to_command_p99_ms")


def measure(seconds: int = 60, robot: str = "go2") -> dict[str, float]:
    """Watched and unwatched spells take turns, so that other load falls on both alike."""
    spell_s = max(1, seconds // (2 * _TURNS))
    spells: dict[str, list[dict[str, float]]] = {"unwatched": [], "watched": []}
    sizes: list[int] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(Path(folder), robot, COURSE, faults=REALISTIC, max_speed=1.0) as rig,
    ):
        for _ in range(_TURNS):
            spells["unwatched"].append(timings(shuttle(rig, spell_s)))
            done = threading.Event()
            watcher = threading.Thread(target=_watch, args=(rig.target, done, sizes), daemon=True)
            watcher.start()
            spells["watched"].append(timings(shuttle(rig, spell_s)))
            done.set()
            watcher.join()
            time.sleep(LINGER_S)
    medians = {
        f"{key}_{name}": statistics.median(spell[key] for spell in taken)
        for key in _COMPARED
        for name, taken in spells.items()
    }
    return {"view_kb_per_s": sum(sizes) / (len(sizes) * POLL_S) / 1000, **medians}


def _watch(target: Target, done: threading.Event, sizes: list[int]) -> None:
    """As the console does: five views a second, one of them with the memory."""
    with closing(Session(target)) as session:
        while not done.wait(POLL_S):
            sizes.append(len(encode(session.ask(GetView(len(sizes) % 5 == 0), 10.0))))
