"""The running agent through the operator link and the commands, and then the log that it left."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from fleetfoot.client import Client
from fleetfoot_tools.bench.loop import shuttle
from fleetfoot_tools.bench.rig import Rig
from fleetfoot_tools.bench.table import logs
from fleetfoot_tools.bench.table.budgets import Row, far_end
from fleetfoot_tools.bench.table.commands import command_row
from fleetfoot_tools.bench.table.files import round_of
from fleetfoot_tools.sim.course import COURSE
from fleetfoot_tools.sim.faults import REALISTIC

_DRIVEN_S = 12


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        with Rig(Path(folder), "go2", COURSE, faults=REALISTIC, max_speed=1.0) as rig:
            shuttle(rig, _DRIVEN_S)
            rig.wait_for(partial(rig.client.view, True), "a view")
            yield from _link(rig.client)
            for name in ("status", "stop"):
                yield command_row(name, environment=rig.environment)
        yield from logs.rows(Path(folder, "logs"), data)


def _link(client: Client) -> Iterator[Row]:
    for stops in (3, 200):
        client.put_mission(f"round-{stops}", round_of(stops).decode())
    log = client.logs()[0].name
    calls: dict[str, Callable[[], object]] = {
        "status": client.status,
        "view": client.view,
        "view with memory": partial(client.view, True),
        "events": partial(client.events_after, 0),
        "mission, 3 stops": partial(client.mission, "round-3"),
        "mission, 200 stops": partial(client.mission, "round-200"),
        "read_log": lambda: b"".join(client.read_log(log)),
        "stop": client.stop,
    }
    with far_end() as against_round_trip:
        for name, work in calls.items():
            yield against_round_trip(f"client {name}", work, len(msgspec.msgpack.encode(work())))
