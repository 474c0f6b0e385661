"""The Navigator's calls that concern the site, as journal records. They are a stored format."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from fleetfoot.navigator import Navigator


class MoveGoal(msgspec.Struct, frozen=True, tag=True):
    x: float
    y: float
    yaw: float | None

    def give(self, navigator: Navigator) -> None:
        navigator.move_goal(self.x, self.y, self.yaw)


SiteChange = MoveGoal
