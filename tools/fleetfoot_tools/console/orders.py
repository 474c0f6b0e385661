"""What a page may tell a robot to do. All but those that brake it must be fresh."""

from typing import ClassVar, Literal

import msgspec

from fleetfoot.client import Control, RefusedError, Status
from fleetfoot.command import Twist
from fleetfoot.link.authority import MAX_AGE_S, MAX_TELEOP_AGE_S
from fleetfoot.site.planar import Placement
from fleetfoot.zones import parse_zones, zones_toml
from fleetfoot_tools.console.seat import Seat


class Request(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, tag=str.lower):
    id: int
    robot: str

    def run(self, seat: Seat) -> object:
        """On the seat's thread. Returns what the page is told."""
        raise NotImplementedError


class Order(Request, kw_only=True):
    heard_s: float
    """The newest tick that the page had seen."""
    limit_s: ClassVar[float] = MAX_AGE_S

    def control(self, seat: Seat, takeover: bool = False) -> Control:
        seat.check_fresh(self.heard_s, self.limit_s)
        control = seat.control(takeover)
        seat.check_fresh(self.heard_s, self.limit_s)  # Taking the lease may have been slow.
        return control


class Act(Order, kw_only=True):
    """One of `Control`'s methods that take no argument."""

    verb: Literal["arm", "clear_stop", "resume", "cancel", "resume_mission", "abort_mission"]

    def run(self, seat: Seat) -> object:
        return getattr(self.control(seat), self.verb)()


class TakeOver(Order, kw_only=True):
    def run(self, seat: Seat) -> Status:
        return self.control(seat, takeover=True).renew()


class Release(Order, kw_only=True):
    def run(self, seat: Seat) -> None:
        seat.release()


class Disarm(Order, kw_only=True):
    def run(self, seat: Seat) -> Status:
        return seat.client.disarm()


class Pause(Order, kw_only=True):
    def run(self, seat: Seat) -> Status:
        return seat.client.pause()


class Goto(Order, kw_only=True):
    point: tuple[float, float]
    yaw_rad: float | None = None
    frame: Literal["odom", "site"] = "odom"

    def run(self, seat: Seat) -> Status:
        return self.control(seat).goto(*self.point, self.yaw_rad, frame=self.frame)


class Teleop(Order, kw_only=True):
    twist: Twist
    unguarded: bool = False
    limit_s: ClassVar[float] = MAX_TELEOP_AGE_S

    def run(self, seat: Seat) -> Status | None:
        if any(self.twist):
            return self.control(seat).teleop(*self.twist, unguarded=self.unguarded)
        # Letting go is never too late, and never worth taking the lease for.
        return seat.control().teleop(*self.twist) if seat.holding else None


class Locate(Order, kw_only=True):
    pose: Placement

    def run(self, seat: Seat) -> Status:
        return self.control(seat).set_site_pose(*self.pose)


class SetZones(Order, kw_only=True):
    zones: dict[str, object]
    replaces: str | None
    """The digest of the zones that were edited. None replaces whichever it has."""

    def run(self, seat: Seat) -> Status:
        zones = parse_zones(self.zones)
        control = self.control(seat)
        if (site := control.renew().site) and self.replaces not in (None, site.zones):
            raise RefusedError("conflict", "someone has changed its zones since you began")
        return control.set_zones(zones_toml(zones) if zones.zones else None)


class Run(Order, kw_only=True):
    name: str

    def run(self, seat: Seat) -> Status:
        return self.control(seat).run_mission(self.name)


class Teach(Order, kw_only=True):
    name: str

    def run(self, seat: Seat) -> Status:
        return self.control(seat).teach(self.name)


class Mark(Order, kw_only=True):
    name: str

    def run(self, seat: Seat) -> Status:
        seat.check_fresh(self.heard_s, self.limit_s)
        return seat.client.mark_stop(self.name)


class EndTeaching(Order, kw_only=True):
    save: bool

    def run(self, seat: Seat) -> Status:
        return self.control(seat).end_teaching(self.save)


AnyOrder = (Act | TakeOver | Release | Disarm | Pause | Goto | Teleop) | (
    Locate | SetZones | Run | Teach | Mark | EndTeaching
)
