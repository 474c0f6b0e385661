"""One picture of a run: where the robot went, how fast, and what happened."""

import math
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from foxglove_schemas_protobuf.Grid_pb2 import Grid
from foxglove_schemas_protobuf.PoseInFrame_pb2 import PoseInFrame
from matplotlib.axes import Axes

from fleetfoot.mapping.cells import Cell, GridView
from fleetfoot.robot.derived import Robot
from fleetfoot.robot.loading import robot_from_dict
from fleetfoot.runtime.recorder import shapes, topics
from fleetfoot.runtime.recorder.container import Message, joined
from fleetfoot_tools.draw.figure import new_figure, save_figure
from fleetfoot_tools.draw.map import ROBOT_COLOUR, draw_body, draw_map, map_legend
from fleetfoot_tools.logs.own import Run
from fleetfoot_tools.logs.summary import LoggedEvent

_INCIDENT_COLOUR = "#d1342f"
_MOST_LABELS = 12
_MAP_SPACING_M = 1.0
_MAP_REACH_M = 100.0
_AXES = {"vx": "forward (m/s)", "vy": "left (m/s)", "wz": "yaw rate (rad/s)"}


@dataclass
class Traces:
    start_ns: int
    cycles: list[tuple[float, Any]] = field(default_factory=list)
    commands: list[tuple[float, Any]] = field(default_factory=list)
    path: list[tuple[float, float, float, float]] = field(default_factory=list)
    """Time, x, y and yaw."""
    goals: list[tuple[float, float]] = field(default_factory=list)
    incidents: list[LoggedEvent] = field(default_factory=list)
    maps: list[GridView] = field(default_factory=list)

    def add(self, message: Message) -> None:
        at_s = (message.time_ns - self.start_ns) / 1e9
        match message.channel.topic:
            case topics.CYCLES:
                self.cycles.append((at_s, topics.CycleSummary.FromString(message.data)))
            case topics.COMMANDS:
                self.commands.append((at_s, topics.SentCommand.FromString(message.data)))
            case topics.POSE:
                self.path.append((at_s, *_placement(message)))
            case topics.GOAL:
                self.goals.append(_placement(message)[:2])
            case topics.EVENTS | topics.NOTES:
                if (event := LoggedEvent.of(message, self.start_ns)).incident:
                    self.incidents.append(event)
            case topics.MAP:
                maps = self.maps
                if len(maps) > 1 and math.dist(*(m.origin_m for m in maps[-2:])) < _MAP_SPACING_M:
                    maps.pop()
                maps.append(shapes.grid_view(Grid.FromString(message.data)))


def _placement(message: Message) -> tuple[float, float, float]:
    pose = PoseInFrame.FromString(message.data).pose
    q = pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
    return pose.position.x, pose.position.y, yaw


def read_traces(run: Run) -> Traces:
    traces = Traces(run[0].header.start_ns)
    for message in joined(run):
        traces.add(message)
    return traces


def mosaic(maps: list[GridView]) -> GridView:
    """The latest that was known of each cell. Maps from before a far pose jump are left out."""
    last = maps[-1]
    near = [view for view in maps if math.dist(view.origin_m, last.origin_m) < _MAP_REACH_M]
    origins_m = np.array([view.origin_m for view in near])
    corners = np.rint((origins_m - origins_m.min(axis=0)) / last.cell_m).astype(int)
    cells = np.zeros(corners.max(axis=0) + last.cells.shape, np.uint8)
    for view, (x, y) in zip(near, corners, strict=True):
        width, height = view.cells.shape
        np.copyto(
            cells[x : x + width, y : y + height], view.cells, where=view.cells != Cell.UNKNOWN
        )
    return GridView(tuple(origins_m.min(axis=0)), last.cell_m, cells)


def plot_run(run: Run, title: str, file: Path) -> None:
    traces = read_traces(run)
    robot = robot_from_dict(run[0].header.setup.descriptor)
    figure = new_figure(15, 8, f"{title}: {robot.name}")
    left, right = figure.subfigures(1, 2, squeeze=False)[0]
    _draw_site(left.subplots(), traces, robot)
    left.legend(handles=map_legend(), loc="outside lower center", ncols=4)
    *speeds, doubt, states = right.subplots(5, 1, sharex=True)
    for axes, axis in zip(speeds, _AXES, strict=True):
        _draw_speed(axes, traces, axis)
    _draw_doubt(doubt, speeds[0], traces)
    right.legend(*speeds[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    _draw_states(states, traces)
    for event in traces.incidents:
        for axes in (*speeds, doubt, states):
            axes.axvline(event.at_s, color=_INCIDENT_COLOUR, linewidth=0.8)
    for event in traces.incidents[-_MOST_LABELS:]:
        speeds[0].text(
            event.at_s,
            1.02,
            event.kind[:20],
            transform=speeds[0].get_xaxis_transform(),
            color=_INCIDENT_COLOUR,
            rotation=45,
            parse_math=False,
        )
    save_figure(figure, file)


def _draw_site(axes: Axes, traces: Traces, robot: Robot) -> None:
    if traces.maps:
        draw_map(axes, mosaic(traces.maps))
    if not traces.path:
        return
    at_s, x, y, _ = np.array(traces.path).T
    axes.plot(x, y, color=ROBOT_COLOUR, linewidth=1.2)
    draw_body(axes, robot, *traces.path[-1][1:])
    for goal in set(traces.goals):
        axes.plot(*goal, "*", color="#009e73", markersize=14)
    for event in traces.incidents:
        place = np.interp(event.at_s, at_s, x), np.interp(event.at_s, at_s, y)
        axes.plot(*place, "x", color=_INCIDENT_COLOUR, markersize=9, zorder=4)


def _draw_speed(axes: Axes, traces: Traces, axis: str) -> None:
    lines = (
        ("planned", traces.cycles, axis, "#e69f00", 2.2),
        ("sent", traces.commands, axis, ROBOT_COLOUR, 1.0),
        ("measured", traces.cycles, f"measured_{axis}", "#1b1b1f", 0.8),
    )
    for label, rows, name, colour, width in lines:
        times, values = [at_s for at_s, _ in rows], [getattr(row, name) for _, row in rows]
        axes.plot(times, values, color=colour, linewidth=width, label=label)
    axes.set_ylabel(_AXES[axis])
    axes.grid(alpha=0.3)


def _draw_doubt(axes: Axes, forward: Axes, traces: Traces) -> None:
    times = [at_s for at_s, _ in traces.cycles]

    def column(name: str) -> list[float]:
        return [getattr(row, name) if row.HasField(name) else math.nan for _, row in traces.cycles]

    forward.plot(times, column("speed_cap_mps"), "--", color="#cc79a7", label="cap from doubt")
    axes.plot(times, column("margin_m"), color=ROBOT_COLOUR, linewidth=1.0, label="margin")
    axes.plot(times, column("excess_m"), color="#cc79a7", linewidth=1.0, label="excess")
    axes.set_ylabel("doubt (m)")
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper left", ncols=2)
    axes.grid(alpha=0.3)
    strata = axes.twinx()
    strata.fill_between(times, column("stratum"), step="post", color="#56606b", alpha=0.15)
    strata.set_yticks(range(max([1, *(row.stratum for _, row in traces.cycles)]) + 1))
    strata.set_ylim(bottom=0)
    strata.set_ylabel("stratum (shaded)")


def _draw_states(axes: Axes, traces: Traces) -> None:
    """One row for each of the Navigator's states, and one for each source of commands."""
    rows: dict[str, list[tuple[float, float]]] = {}
    for records, name in ((traces.cycles, "state"), (traces.commands, "source")):
        labelled = [(at_s, f"{name}: {getattr(row, name)}") for at_s, row in records]
        for label, group in groupby(labelled, key=lambda pair: pair[1]):
            times = [at_s for at_s, _ in group]
            rows.setdefault(label, []).append((times[0], times[-1] - times[0] + 0.05))
    for row, spans in enumerate(rows.values()):
        axes.broken_barh(spans, (row - 0.35, 0.7), color="#56606b")
    axes.set_yticks(range(len(rows)), list(rows), parse_math=False)
    axes.set_xlabel("time (s)")
