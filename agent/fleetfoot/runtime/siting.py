"""Keeps the planner told of the site: its zones, its map, where they lie, and other robots."""

from collections.abc import Iterable

from fleetfoot.link.view import MapImage
from fleetfoot.runtime.site_records import (
    Peer,
    SetPeers,
    SetSiteMap,
    SetSitePose,
    SetZones,
    SiteChange,
)
from fleetfoot.site.fix import Fix
from fleetfoot.site.planar import apart, compose
from fleetfoot.zones import Zones

_STEP_M, _STEP_RAD = 0.01, 0.003
"""A smaller correction is not passed on. The zones are widened to cover it."""


class Siting:
    """A robot with no site gives the planner no record at all."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._zones: SetZones | None = None
        self._map: SetSiteMap | None = None
        self._pose: SetSitePose | None = None
        self._peers: SetPeers | None = None

    @property
    def fenced(self) -> bool:
        return self._zones is not None and self._zones.zones is not None

    def set_zones(self, zones: Zones | None) -> None:
        zones = zones if zones and zones.zones else None
        if zones or self._zones:
            self._zones = SetZones(zones)

    def set_map(self, image: MapImage | None) -> None:
        if image or self._map:
            self._map = SetSiteMap(image)

    def set_peers(self, on_site: Iterable[Peer], fix: Fix) -> None:
        peers: tuple[Peer, ...] = ()
        if fix.usable and (placement := fix.odom_from_site):
            peers = tuple(
                (name, *compose(placement, (x, y, yaw)), radius_m)
                for name, x, y, yaw, radius_m in on_site
            )
        if peers != (self._peers.peers if self._peers else ()):
            self._peers = SetPeers(self._name, peers)

    def knows_zones(self, standing: tuple[SiteChange, ...]) -> bool:
        """Whether a plan that was made under `standing` heeds the zones as they are now."""
        return self._zones is None or any(record is self._zones for record in standing)

    def standing(self, fix: Fix) -> tuple[SiteChange, ...]:
        if self._zones or self._map:
            self._place(fix)
        return tuple(filter(None, (self._zones, self._map, self._pose, self._peers)))

    def _place(self, fix: Fix) -> None:
        told, placement = self._pose, fix.odom_from_site
        if not fix.usable or placement is None or fix.pose is None:
            if told is None or told.odom_from_site is not None:
                self._pose = SetSitePose(None)
            return
        if told is not None and told.odom_from_site is not None:
            shift_m, turn_rad = apart(
                *(compose(at, fix.pose) for at in (placement, told.odom_from_site))
            )
            spare_m = told.widen_m - fix.uncertainty_m - shift_m
            if turn_rad < _STEP_RAD and shift_m < _STEP_M and 0 <= spare_m < 3 * _STEP_M:
                return
        self._pose = SetSitePose(placement, fix.uncertainty_m + 1.5 * _STEP_M)
