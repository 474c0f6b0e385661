"""Commands that need the lease."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from typing import Literal

from fleetfoot.client.session import Session, checked, status_in
from fleetfoot.link import messages as m
from fleetfoot.link.authority import MAX_TELEOP_AGE_S
from fleetfoot.link.channel import UnreachableError
from fleetfoot.link.codec import encode
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import Status
from fleetfoot.link.view import MapImage

RENEW_S = 0.25
SAVE_S = 120.0
"""Closing the loops of a large map takes a while on a small computer."""
FAREWELL_S = 0.5
"""How long leaving waits for an answer. The lease lapses by itself anyway."""


class Control:
    """Holds the lease inside a `with` block. The robot stands still once the block is left.

    A thread renews the lease. A lease that was lost is never taken back unasked.
    """

    def __init__(self, session: Session, takeover: bool, timeout_s: float) -> None:
        self._session = session
        self._takeover = takeover
        self._timeout_s = timeout_s
        self._renewed_s = -math.inf
        self._leaving = threading.Event()

    def __enter__(self) -> Control:
        self._command(m.Acquire(self._takeover))
        self._leaving.clear()
        self._keeper = threading.Thread(target=self._keep, name="lease", daemon=True)
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._keeper.join()
        with contextlib.suppress(RefusedError, UnreachableError):
            self._command(m.Release(), FAREWELL_S)

    def clear_stop(self) -> Status:
        """Lift a latched stop. The robot stays disarmed."""
        return self._command(m.ClearStop())

    def arm(self) -> Status:
        return self._command(m.Arm())

    def goto(
        self,
        x: float,
        y: float,
        yaw: float | None = None,
        tolerance: float = 0.15,
        *,
        frame: Literal["odom", "site"] = "odom",
    ) -> Status:
        """Start towards a goal, in metres and radians. It pauses a mission. See `follow`."""
        heading = None if yaw is None else float(yaw)
        return self._command(checked(m.Goto(float(x), float(y), heading, float(tolerance), frame)))

    def pause(self) -> Status:
        return self._command(m.Pause())

    def resume(self) -> Status:
        """Go on to the paused goal."""
        return self._command(m.Resume())

    def run_mission(self, name: str, laps: int | None = None) -> Status:
        """Start a stored mission. `laps` replaces the file's; 0 repeats it until it is ended."""
        return self._command(checked(m.RunMission(name, laps)))

    def resume_mission(self) -> Status:
        return self._command(m.ResumeMission())

    def abort_mission(self) -> Status:
        return self._command(m.AbortMission())

    def teach(self, name: str) -> Status:
        """Start noting where the robot is driven. Mark stops with `Client.mark_stop`."""
        return self._command(checked(m.Teach(name)))

    def end_teaching(self, save: bool = True) -> Status:
        """Returns once the mission, and the map if one was made, are on the robot's disk."""
        return self._command(m.EndTeaching(save), SAVE_S)

    def set_site_pose(self, x: float, y: float, yaw: float) -> Status:
        """Tell a robot at rest roughly where it stands. `Status.site` shows what comes of it."""
        return self._command(checked(m.SetSitePose(float(x), float(y), float(yaw))))

    def set_zones(self, text: str | None) -> Status:
        """Replace the zones of a robot at rest with those in this TOML, or with none."""
        return self._replace("zones", None if text is None else text.encode())

    def set_site_map(self, site_map: MapImage | None) -> Status:
        return self._replace("map", None if site_map is None else encode(site_map))

    def cancel(self) -> Status:
        return self._command(m.Cancel())

    def teleop(self, vx: float, vy: float, wz: float, *, unguarded: bool = False) -> Status:
        """Drive at this body twist for a moment. Repeat at 20 Hz to keep going."""
        twist = checked(m.Teleop(float(vx), float(vy), float(wz), unguarded))
        return self._command(twist, MAX_TELEOP_AGE_S)

    def renew(self) -> Status:
        """The status, or RefusedError saying how control was lost."""
        return self._command(m.Renew())

    def follow(self, period_s: float = 0.1) -> Iterator[Status]:
        """Yield the status until the robot is no longer on its way. The last one says why."""
        while True:
            status = self.renew()
            yield status
            driving = status.goal is not None and status.goal.state in ("driving", "blocked")
            if not (driving or (status.mission and status.mission.under_way)):
                return
            time.sleep(period_s)

    def _replace(self, kind: Literal["zones", "map"], content: bytes | None) -> Status:
        if content is None:
            return self._command(m.DeleteFile(kind), SAVE_S)
        self._session.upload(content, self._timeout_s)
        return self._command(m.SaveFile(kind), SAVE_S)

    def _command(self, body: m.RequestBody, timeout_s: float | None = None) -> Status:
        reply = self._session.command(body, timeout_s or self._timeout_s)
        self._renewed_s = time.monotonic()
        return status_in(reply)

    def _keep(self) -> None:
        while not self._leaving.wait(RENEW_S):
            # The next command from the caller reports whatever goes wrong here.
            with contextlib.suppress(RefusedError, UnreachableError):
                if time.monotonic() - self._renewed_s >= RENEW_S / 2:
                    self._command(m.Renew(), 2 * FAREWELL_S)
