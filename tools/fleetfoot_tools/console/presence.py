"""Whether a page is still there, and watched. Time is an argument, with no I/O.

The page echoes the console's clock, as a client does the robot's. So whatever was held up in a
frozen browser or a stalled network shows its true age when it arrives.
"""

import math

from fleetfoot.link.status import Status

ATTENTION_S = 1.0
PATIENCE_S = 3.0
"""For a round, whose page may be in the background and slow to be scheduled."""


class Presence:
    def __init__(self) -> None:
        self._heard_s = self._attended_s = -math.inf

    def hear(self, echo_s: float, focused: bool, now_s: float) -> None:
        self._heard_s = min(echo_s, now_s)
        self._attended_s = self._heard_s if focused else -math.inf

    def why_let_go(self, status: Status | None, now_s: float) -> str:
        """Why control of a robot in this state must be given up, or empty."""
        if status and status.mission and status.mission.under_way:
            return "the page stalled" if now_s - self._heard_s > PATIENCE_S else ""
        if now_s - self._heard_s > ATTENTION_S:
            return "the page stalled"
        return "the page lost the focus" if now_s - self._attended_s > ATTENTION_S else ""
