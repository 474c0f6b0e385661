"""`fleetfoot resume`."""

from fleetfoot_tools.cli import mission, operating
from fleetfoot_tools.cli.operating import Options


def main(args: list[str]) -> int:
    return Options("resume", resume.__doc__, takeover=True).call(resume, args)


def resume(robot: str | None, takeover: bool, json: bool) -> int:
    """Clear a latched stop, which moves nothing. If armed, go on with what was paused."""
    with operating.session(robot) as client:
        with client.control(takeover) as control:
            if (before := control.renew()).stopped:
                control.clear_stop()
                note = "The stop is cleared. Next: fleetfoot arm"
            else:
                goal, run = before.goal, before.mission
                on_mission = run and run.state == "paused" and not (goal and goal.state == "paused")
                status = control.resume_mission() if on_mission else control.resume()
                if status.mission and status.mission.under_way:
                    return mission.follow(client, before.last_event, json=json)
                if status.goal and status.goal.state in ("driving", "blocked"):
                    with operating.on_interrupt(control.cancel, "Goal cancelled."):
                        return operating.follow_goal(client, control, json=json)
                note = "It has no goal to go on to."
        return operating.confirm(client.status(), json=json, note=note)
