"""A robot's status, cut down to what a list of the whole fleet needs."""

from fleetfoot.fleet.messages import MAX_TEXT_CHARS, Health, Place
from fleetfoot.link.status import Status


def health_of(status: Status, radius_m: float = 0.0) -> Health:
    descriptor, battery = status.descriptor, status.battery
    task, task_state = _task(status)
    return Health(
        handle=descriptor.handle if descriptor else "",
        mode=status.mode,
        reason=status.reason[:MAX_TEXT_CHARS],
        stale=descriptor.stale[:MAX_TEXT_CHARS] if descriptor else "",
        pose=status.pose,
        battery=battery if battery is not None and 0 <= battery <= 1 else None,
        owner=status.owner or "",
        task=task[:MAX_TEXT_CHARS],
        task_state=task_state,
        place=_place(status, radius_m),
    )


def _task(status: Status) -> tuple[str, str]:
    mission, goal = status.mission, status.goal
    if status.teaching:
        return status.teaching.name, "teaching"
    # A goal pauses a mission, and is then the more recent of the two.
    pursued = goal is not None and goal.state in ("driving", "blocked")
    if mission and (mission.under_way or not goal or (mission.state == "paused" and not pursued)):
        return f"{mission.name}, stop {mission.stop + 1} of {mission.stops}", mission.state
    if goal:
        return f"goal {goal.distance_m:.1f} m away", goal.state
    return "", ""


def _place(status: Status, radius_m: float) -> Place | None:
    site = status.site
    # While it makes a map, the robot is in a frame that no other shares.
    if site is None or site.pose is None or site.state != "fixed" or site.source == "mapping":
        return None
    return Place(site=site.map, pose=site.pose, radius_m=radius_m)
