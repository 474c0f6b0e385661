"""The Navigator's calls that concern the site, as journal records. They are a stored format."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from fleetfoot.link.view import MapImage
from fleetfoot.site.planar import Placement
from fleetfoot.zones import Zones

if TYPE_CHECKING:
    from fleetfoot.navigator import Navigator
    from fleetfoot.site.map import SiteMap

Peer = tuple[str, float, float, float, float]
"""Its name; x, y and yaw in our odometry frame; and its radius."""


@lru_cache(maxsize=2)
def decoded(image: MapImage) -> SiteMap:
    """Kept, so that the planner's thread finds it done by the one that checked it."""
    from fleetfoot.site.map import map_from_image  # The recorder has no use for Pillow.

    return map_from_image(image.image, image.cell_m, image.origin)


class _Record(msgspec.Struct, frozen=True, tag=True):
    pass


class MoveGoal(_Record, frozen=True):
    x: float
    y: float
    yaw: float | None

    def give(self, navigator: Navigator) -> None:
        navigator.move_goal(self.x, self.y, self.yaw)


class SetZones(_Record, frozen=True):
    zones: Zones | None

    def give(self, navigator: Navigator) -> None:
        navigator.set_zones(self.zones)


class SetSiteMap(_Record, frozen=True):
    image: MapImage | None

    def give(self, navigator: Navigator) -> None:
        navigator.set_site_map(None if self.image is None else decoded(self.image))


class SetSitePose(_Record, frozen=True):
    odom_from_site: Placement | None
    widen_m: float = 0.0

    def give(self, navigator: Navigator) -> None:
        navigator.set_site_pose(self.odom_from_site, self.widen_m)


class SetPeers(_Record, frozen=True):
    own: str
    peers: tuple[Peer, ...]

    def give(self, navigator: Navigator) -> None:
        navigator.set_peers(self.own, self.peers)


SiteChange = MoveGoal | SetZones | SetSiteMap | SetSitePose | SetPeers
