"""Plain `fleetfoot demo`: the real agent drives a simulated robot round a crate."""

import math
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from fleetfoot.client import Status
from fleetfoot.robot.derived import Robot
from fleetfoot.runtime.journal_records import MapView, decode
from fleetfoot.runtime.journal_ring import JournalReader
from fleetfoot.runtime.shared import shared_dir
from fleetfoot_drivers.simulated import wire
from fleetfoot_tools.bench.processes import Processes, RigError, end
from fleetfoot_tools.cli.common import report
from fleetfoot_tools.draw.figure import new_figure, save_figure
from fleetfoot_tools.draw.map import draw_body, draw_map, map_legend
from fleetfoot_tools.sim.course import COURSE, GOAL_M
from fleetfoot_tools.sim.emulator import Journey
from fleetfoot_tools.sim.picture import draw_world

_TIME_LIMIT_S = 120.0


class Stage(Processes):
    """Runs `fleetfoot sim` as a process of its own, and learns the truth only once it has ended."""

    def simulating(self) -> bool:
        return self._simulator.poll() is None

    def journey(self) -> Journey:
        if not (told := self._told.read_bytes()):
            raise RigError(f"The simulator failed. {self._last_words()}")
        return msgspec.json.decode(told, type=Journey)

    def _listening(self) -> bool:
        return self._reports.exists()

    def _start_simulator(self, stack: ExitStack, socket: str) -> dict[str, Any]:
        self._reports, _ = wire.addresses(socket)
        self._told = self.config.with_name("journey.json")
        arguments = ["sim", "--robot", self._deployment["robot"], "--socket", socket, "--json"]
        with self._told.open("wb") as told:
            self._simulator = self._launch("fleetfoot_tools", arguments, stdout=told)
        stack.callback(end, self._simulator)
        return {"driver": "simulated", "socket": socket}


def drive_to_goal(robot: str, out: Path, json: bool) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        logs = out.absolute() / "logs"
        rig = Stage(Path(scratch), robot, recorder={"folder": str(logs)})
        logs.mkdir(parents=True, exist_ok=True)
        _say("Starting the agent. The first start compiles for a minute or so; later ones do not.")
        with rig:
            journal = JournalReader(shared_dir(rig.name))
            started_s = time.monotonic()
            status = _drive(rig, started_s + _TIME_LIMIT_S)
            duration_s = time.monotonic() - started_s
            maps = [entry for entry in map(decode, journal.drain()) if isinstance(entry, MapView)]
        sim = rig.journey()
    picture = out / "demo.png"
    outcome = sim.mishap or (status.goal.state if status.goal else "cancelled")
    miss_m = math.dist(sim.placement[:2], GOAL_M)
    headline = f"{rig.robot.name}: {outcome} after {duration_s:.1f} s and {sim.travelled_m:.1f} m"
    _draw(rig.robot, sim, maps[-1] if maps else None, headline, picture)
    result = {
        "robot": rig.robot.name,
        "outcome": outcome,
        "reached": outcome == "arrived",
        "collisions": int(sim.mishap == "contact"),
        "duration_s": duration_s,
        "travelled_m": sim.travelled_m,
        "goal_error_m": miss_m,
        "least_clearance_m": sim.least_clearance_m,
        "picture": picture,
        "logs": out / "logs",
    }
    text = (
        f"{headline}{'' if outcome == 'arrived' else f' ({status.reason})'}\n"
        f"{miss_m:.2f} m from the true goal; least clearance {sim.least_clearance_m:.2f} m\n"
        f"Picture: {picture}\nRecording: {out / 'logs'}"
    )
    report(result, text, json=json)
    return 0 if outcome == "arrived" else 1


def _drive(rig: Stage, deadline_s: float) -> Status:
    with rig.client.control() as control:
        rig.arm(control)
        status = control.goto(*GOAL_M)
        next_line_s = 0.0
        for status in control.follow():
            now_s = time.monotonic()
            if not rig.simulating() or now_s > deadline_s:
                break
            if status.goal and now_s >= next_line_s:
                _say(f"{status.goal.distance_m:4.1f} m to go: {status.reason}")
                next_line_s = now_s + 2.0
    return status


def _draw(robot: Robot, sim: Journey, view: MapView | None, title: str, path: Path) -> None:
    figure = new_figure(12, 4.8, title)
    truth, belief = figure.subplots(1, 2)
    draw_world(truth, COURSE)
    truth.plot(*np.array(sim.track_m).T)
    truth.plot(*GOAL_M, "g*", markersize=14)
    truth.set(title="The true world", xlabel="x (m)", ylabel="y (m)")
    draw_body(truth, robot, *sim.placement)
    if view is not None:
        draw_map(belief, SimpleNamespace(**{**asdict(view), "cells": view.cells.numpy()}))
    draw_body(belief, robot, *sim.in_odometry)
    belief.set_title("The agent's map at the end")
    figure.legend(handles=map_legend(), loc="outside right center")
    save_figure(figure, path)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
