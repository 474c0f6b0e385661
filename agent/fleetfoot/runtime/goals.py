"""What the planner is aimed at: an operator's goal, a path from ROS, or a mission's target."""

import math

from fleetfoot.command import Command
from fleetfoot.link.status import GoalState, GoalStatus
from fleetfoot.missions.aiming import Aim, Target, aim
from fleetfoot.missions.way import PASSED_M, Point, Way
from fleetfoot.runtime.journal_records import SetGoal
from fleetfoot.runtime.site_records import MoveGoal
from fleetfoot.site.fix import Fix


class Goals:
    def __init__(self) -> None:
        self.goal: SetGoal | None = None
        """The operator's, in the odometry frame."""
        self.target: Target | None = None
        """The same, if it was given in the site frame."""
        self.state: GoalState = "driving"
        self.verdict = ""
        """The planner's last word on a goal that it has finished with."""
        self.on_mission = False
        self.mission_target: Target | None = None
        self.ordered: SetGoal | None = None
        """What the planner is to have now. It starts over whenever this is a new object."""
        self.moved: MoveGoal | None = None
        """Where corrections have taken `ordered` since."""
        self._way = Way()
        self._aim: Aim | None = None

    @property
    def unfinished(self) -> bool:
        return self.goal is not None and self.state in ("driving", "blocked")

    def set(self, goal: SetGoal | None, way: Way | None = None) -> None:
        self.goal, self.state, self.target, self.on_mission = goal, "driving", None, False
        self._way = way or Way()

    def set_on_site(self, target: Target, fix: Fix) -> None:
        self.set(_goal_for(aim(target, fix, None)))
        self.target = target

    def reroute(self, way: Way) -> None:
        self._way = way

    def order(self, wanted: bool, fix: Fix) -> None:
        """Without a goal while it is held, the planner cannot mistake that for being stuck."""
        target = self.mission_target if self.on_mission else self.target
        before, self._aim = self._aim, aim(target if wanted else None, fix, self._aim)
        if (now := self._aim) is None:
            self.ordered = self._next_goal() if wanted and target is None else None
            self.moved = None
        elif now is not before:
            if before is None or before.target is not now.target:
                self.ordered, self.moved = _goal_for(now), None
            else:
                self.moved = MoveGoal(now.x_m, now.y_m, now.yaw_rad)
            if not self.on_mission:
                self.goal = _goal_for(now)

    def answers(self, target: Target | None, goal: SetGoal | None) -> bool:
        """Whether a plan that was made for `goal` tells how it is going with this target."""
        return self._aim is not None and self._aim.target is target and goal is self.ordered

    def note(self, command: Command, here: Point) -> bool:
        """Take the planner's word on `ordered`. Returns whether the operator's goal has ended."""
        if self.on_mission or self.ordered is None:
            return False
        self.state = "blocked" if command.state == "blocked" else "driving"
        if self._way.next is not None:
            self._way.advance(here, command.state)
        elif command.state == "arrived" or command.state == "unreachable":
            self.state, self.verdict = command.state, f"{command.state}: {command.reason}"
        return not self.unfinished

    def status(self, here: Point, pursuing: bool) -> GoalStatus | None:
        if (goal := self.goal) is None:
            return None
        return GoalStatus(
            x_m=goal.x,
            y_m=goal.y,
            yaw_rad=goal.yaw,
            distance_m=math.dist((goal.x, goal.y), here),
            state="paused" if self.unfinished and not pursuing else self.state,
        )

    def _next_goal(self) -> SetGoal | None:
        if self.goal is None or (spot := self._way.next) is None:
            return self.goal
        waypoint = SetGoal(*spot, None, PASSED_M / 2)
        return self.ordered if self.ordered == waypoint else waypoint


def _goal_for(now: Aim | None) -> SetGoal | None:
    if now is None:
        return None
    limits = now.target.tolerance_m, now.target.yaw_tolerance_rad
    return SetGoal(now.x_m, now.y_m, now.yaw_rad, *limits)
