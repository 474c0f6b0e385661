"""What any operator may do without the lease."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from typing import Literal

import msgspec

from fleetfoot.client.control import Control
from fleetfoot.client.session import DISK_TIMEOUT_S, Session, checked, status_in
from fleetfoot.client.targets import Target, find_target, known_robots
from fleetfoot.errors import InputError
from fleetfoot.link import messages as m
from fleetfoot.link.channel import UnreachableError, resolved
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import Status
from fleetfoot.link.transfer import inflated
from fleetfoot.link.view import MapImage, View
from fleetfoot.missions.report import REPORT_FORMAT, Event, Report

TIMEOUT_S = 3.0
POLL_S = 0.05


class Client:
    """A connection to one robot, safe to share between threads.

    Methods raise RefusedError when the robot says no, and UnreachableError when it says nothing.
    """

    def __init__(self, target: Target, timeout_s: float = TIMEOUT_S) -> None:
        self.robot = target.robot
        self.timeout_s = timeout_s
        # Separate connections, so that a stop or a command never waits for a slower request.
        self._stops = Session(target)
        self._commands = Session(target)
        self._queries = Session(target)
        self._uploading = threading.Lock()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for session in (self._stops, self._commands, self._queries):
            session.close()

    def status(self, timeout_s: float | None = None) -> Status:
        return status_in(self._queries.ask(m.GetStatus(), timeout_s or self.timeout_s))

    def stop(self) -> Status:
        """Brake, disarm and latch, whoever has control. Returns once the robot confirms."""
        return status_in(self._stops.ask(m.Stop(), self.timeout_s))

    def disarm(self) -> Status:
        return status_in(self._commands.command(m.Disarm(), self.timeout_s))

    def pause(self) -> Status:
        """Brake, and keep the goal or the mission for a resume, whoever has control."""
        return status_in(self._commands.command(m.Pause(), self.timeout_s))

    def control(self, takeover: bool = False) -> Control:
        """Use in a `with` block. Refused while another has control, unless `takeover`."""
        return Control(self._commands, takeover, self.timeout_s)

    def view(self, memory: bool = False) -> View | None:
        """The planner's map and plan. None if it has run no cycle lately, for want of a pose."""
        return self._queries.ask(m.GetView(memory), self.timeout_s).view

    def events(self, after: int | None = None) -> Iterator[Event]:
        """Each event from now on, or after that number, once and in order. It never ends.

        It waits out a lost link or a restart of the agent, and then catches up. To do the same
        across a restart of your own program, keep the `number` of the last event that you handled.
        """
        return self._events(self.status().last_event if after is None else after)

    def events_after(self, number: int) -> list[Event]:
        """The next few, without waiting for any. With 0, from the oldest that is kept."""
        return self._queries.ask(checked(m.GetEvents(number)), self.timeout_s).events or []

    def correct(
        self,
        x: float,
        y: float,
        yaw: float,
        *,
        of: Literal["body", "odom"] = "body",
        age_s: float = 0.0,
        sigma_m: float = 0.05,
        sigma_rad: float = 0.02,
    ) -> Status:
        """From your localiser: the robot's pose on the site `age_s` ago, or that of `odom`."""
        numbers = float(age_s), float(sigma_m), float(sigma_rad)
        body = checked(m.Correct(float(x), float(y), float(yaw), of, *numbers))
        return status_in(self._queries.command(body, self.timeout_s))

    def mark_stop(self, name: str = "", dwell_s: float | None = None) -> Status:
        """While teaching, make the robot's pose the next stop."""
        body = checked(m.MarkStop(name, None if dwell_s is None else float(dwell_s)))
        return status_in(self._queries.command(body, self.timeout_s))

    def missions(self) -> list[str]:
        return self._queries.ask(m.ListFiles("mission"), DISK_TIMEOUT_S).names or []

    def mission(self, name: str) -> str:
        """A stored mission's TOML."""
        return self._read("mission", name).decode("utf-8-sig")

    def put_mission(self, name: str, text: str) -> None:
        """Store this TOML, in place of any mission of that name. A run under way is unchanged."""
        save = checked(m.SaveFile("mission", name))
        with self._uploading:
            self._queries.upload(text.encode(), self.timeout_s)
            self._queries.command(save, DISK_TIMEOUT_S)

    def delete_mission(self, name: str) -> None:
        self._queries.command(checked(m.DeleteFile("mission", name)), DISK_TIMEOUT_S)

    def reports(self) -> list[int]:
        """The numbers of the stored reports, oldest first."""
        names = self._queries.ask(m.ListFiles("report"), DISK_TIMEOUT_S).names
        return list(map(int, names or ()))

    def report(self, number: int | None = None) -> Report:
        """One lap's report: by default, the latest."""
        name = "" if number is None else str(number)
        table = msgspec.json.decode(self._read("report", name))
        if table["format"] > REPORT_FORMAT:
            raise InputError("the report was written by a newer Fleetfoot; upgrade to read it")
        return msgspec.convert(table, Report)

    def zones(self) -> str | None:
        """The robot's zones file, if it has one."""
        site = self.status().site
        return self._read("zones").decode("utf-8-sig") if site and site.zones else None

    def site_map(self) -> MapImage | None:
        site = self.status().site
        return (
            msgspec.msgpack.decode(self._read("map"), type=MapImage) if site and site.map else None
        )

    def logs(self) -> list[m.LogFile]:
        return self._queries.ask(m.ListLogs(), DISK_TIMEOUT_S).logs or []

    def read_log(self, name: str, offset: int = 0) -> Iterator[bytes]:
        """The bytes of one recording from `offset` on, a chunk at a time."""
        while chunk := self._queries.ask(m.ReadLog(name, offset), DISK_TIMEOUT_S).chunk:
            yield chunk
            offset += len(chunk)

    def _read(self, kind: m.FileKind, name: str = "") -> bytes:
        data = b""
        while True:
            body = checked(m.ReadFile(kind, name, len(data)))
            chunk = self._queries.ask(body, DISK_TIMEOUT_S).chunk or b""
            data += chunk
            if len(chunk) < m.CHUNK_BYTES:
                return inflated(data)

    def _events(self, after: int) -> Iterator[Event]:
        while True:
            try:
                events = self.events_after(after)
            except UnreachableError:
                events = []
            yield from events
            if events:
                after = events[-1].number
            else:
                time.sleep(POLL_S)


def connect(robot: str | None = None, timeout_s: float = TIMEOUT_S) -> Client:
    """The name may be left out where only one robot is known."""
    return Client(find_target(robot), timeout_s)


def stop_all(
    robots: list[str] | None = None, timeout_s: float = TIMEOUT_S
) -> dict[str, str | None]:
    """Stop these robots, or every known one, at once. Maps each to why it did not confirm."""
    outcome: dict[str, str | None] = dict.fromkeys(robots or known_robots(), "not confirmed")

    def stop(robot: str) -> None:
        try:
            session = Session(Target(robot, resolved(find_target(robot).route)))
            try:
                if status_in(session.ask(m.Stop(), timeout_s)).stopped:
                    outcome[robot] = None
            finally:
                session.close()
        except (InputError, RefusedError, UnreachableError) as error:
            outcome[robot] = str(error)

    threads = [threading.Thread(target=stop, args=(robot,), daemon=True) for robot in outcome]
    for thread in threads:
        thread.start()
    deadline_s = time.monotonic() + timeout_s + 0.5  # Looking a name up has no time limit.
    for thread in threads:
        thread.join(max(0.0, deadline_s - time.monotonic()))
    return dict(outcome)
