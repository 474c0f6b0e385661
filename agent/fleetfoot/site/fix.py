"""What is known of the robot's place on the site at one instant. This needs no NumPy."""

from dataclasses import dataclass
from typing import Literal

from fleetfoot.site.planar import Placement, inverse

HOLD_M = 1.0
"""The uncertainty at which a fix is no longer fit to drive by."""

FixState = Literal["none", "seeking", "fixed", "uncertain", "lost"]
Source = Literal["", "operator", "localiser", "scans", "mapping"]


@dataclass(frozen=True)
class Fix:
    state: FixState = "none"
    reason: str = "no site fix: start a localiser, or use `fleetfoot site set`"
    """Why the fix is not usable. Empty when it is."""
    site_from_odom: Placement | None = None
    """The best guess, which is there whenever `state` is `fixed` or `uncertain`."""
    pose: Placement | None = None
    """Site from body, by the same guess."""
    uncertainty_m: float = 0.0
    """Two standard deviations, at a point 1 m from the body's origin."""
    source: Source = ""
    """What last corrected it."""

    @property
    def usable(self) -> bool:
        return self.state == "fixed"

    @property
    def odom_from_site(self) -> Placement | None:
        return None if self.site_from_odom is None else inverse(self.site_from_odom)
