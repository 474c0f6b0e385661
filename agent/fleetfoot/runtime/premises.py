"""Changes to a robot's site: its zones, its map and its fix. All of it runs on the event loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from fleetfoot.link.messages import Correct
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import SiteStatus
from fleetfoot.link.transfer import inflated
from fleetfoot.link.view import MapImage
from fleetfoot.missions.report import Event
from fleetfoot.runtime.archive import Archive, Held, check_map, held_map
from fleetfoot.runtime.control import Control
from fleetfoot.runtime.disk import Disk
from fleetfoot.runtime.matching import Matching
from fleetfoot.runtime.site_records import decoded
from fleetfoot.site.map import SiteMap
from fleetfoot.site.matcher import ScanMatcher
from fleetfoot.site.planar import Placement, compose


class Premises:
    def __init__(
        self, control: Control, archive: Archive, disk: Disk, tell: Callable[[Event], None]
    ) -> None:
        self._control, self._archive, self._disk, self._tell = control, archive, disk, tell
        self._site = control.intake.site
        self.matching = Matching(self._site)
        self.changing = False
        """The robot may not set off meanwhile."""
        control.siting.set_zones(archive.zones.value if archive.zones else None)
        if archive.map is not None:
            self._site.use(ScanMatcher(decoded(archive.map.value)))
            control.siting.set_map(archive.map.value)

    def status(self) -> SiteStatus:
        fix, archive = self._site.fix, self._archive
        return SiteStatus(
            state=fix.state,
            reason=fix.reason,
            pose=fix.pose,
            site_from_odom=fix.site_from_odom,
            uncertainty_m=None if fix.pose is None else fix.uncertainty_m,
            source=fix.source,
            zones=archive.zones.digest if archive.zones else "",
            map=archive.map.digest if archive.map else "",
        )

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """A wall that appeared, or moved, just ahead of a moving robot could not be stopped for."""
        if self.changing:
            raise RefusedError("not_now", "another change to the site is being saved")
        if self._control.gate.pursuing or not self._control.still():
            raise RefusedError(
                "not_now", "the robot must be at rest, with its goal or mission paused"
            )
        self.changing = True
        try:
            yield
        finally:
            self.changing = False

    def seed(self, pose: Placement, operator: str) -> None:
        with self.at_rest():
            self._site.seed(pose)
        text = f"{operator} set the site pose to ({pose[0]:.2f}, {pose[1]:.2f})"
        self._tell(Event(kind="site", text=text))

    def correct(self, body: Correct, t: float) -> None:
        if (stance := self._control.intake.stance) is None:
            raise RefusedError("not_now", "the robot has reported no pose yet")
        if self._site.mapping:
            raise RefusedError("not_now", "a map is being taught, which gives the site frame")
        pose = body.x_m, body.y_m, body.yaw_rad
        if body.of == "odom":
            t, pose = stance.t, compose(pose, (*stance.position_m[:2], stance.yaw_rad))
        self._site.correct(min(t, stance.t), pose, body.sigma_m, body.sigma_rad)

    async def replace(self, kind: str, packed: bytearray | None, operator: str) -> None:
        """The zones or the map. None removes them."""
        with self.at_rest():
            await (self._replace_zones if kind == "zones" else self._replace_map)(packed)
        verb = "removed" if packed is None else "replaced"
        self._tell(Event(kind="site", text=f"{operator} {verb} the {kind}"))

    async def keep_map(self, site_map: SiteMap) -> None:
        """One that the localiser has taken up already."""
        held = await self._disk.do(partial(held_map, site_map))
        await self._disk.do(partial(self._archive.write_map, held))
        self._hold_map(held)

    async def _replace_zones(self, packed: bytearray | None) -> None:
        archive, fix = self._archive, self._site.fix
        if packed is None:
            await self._disk.do(partial(archive.erase, "zones", ""))
            archive.zones = None
        elif not fix.usable:
            raise RefusedError("not_now", f"zones need a site fix: {fix.reason}")
        else:
            archive.zones = await self._disk.do(lambda: archive.write_zones(inflated(packed)))
        self._control.siting.set_zones(archive.zones.value if archive.zones else None)

    async def _replace_map(self, packed: bytearray | None) -> None:
        if self._site.mapping:
            raise RefusedError("not_now", "a map is being taught; finish or cancel that first")
        held, matcher = await self._disk.do(partial(self._write_map, packed))
        self._site.use(matcher)
        self._hold_map(held)

    def _write_map(
        self, packed: bytearray | None
    ) -> tuple[Held[MapImage] | None, ScanMatcher | None]:
        if packed is None:
            self._archive.erase("map", "")
            return None, None
        held = check_map(inflated(packed))
        matcher = ScanMatcher(decoded(held.value))  # It refuses a map with no walls.
        self._archive.write_map(held)
        return held, matcher

    def _hold_map(self, held: Held[MapImage] | None) -> None:
        self._archive.map = held
        self._control.siting.set_map(held.value if held else None)
