"""The agent as operators see it: their orders, and its status."""

import time

from fleetfoot.link import messages
from fleetfoot.link.agent import Handover
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import DoubtStatus, GoalStatus, SensorStatus, Status
from fleetfoot.missions.aiming import Target
from fleetfoot.runtime.binding import Binding
from fleetfoot.runtime.control import Control
from fleetfoot.runtime.journal_records import SetGoal
from fleetfoot.runtime.office import Office
from fleetfoot.runtime.waypoints import Point, joined
from fleetfoot.safety.faults import Fault, Response, ranked
from fleetfoot.safety.limiter import STILL
from fleetfoot.safety.motion import fall
from fleetfoot.safety.mounting import REMEDY

_PATCH = "the ground nearby that the sensors cannot see"
_HANDOVER = {
    "acquired": "{} has control",
    "takeover": "{} took over control",
    "released": "{} gave up control",
    "lapsed": "the lease of {} lapsed",
}
_INTERRUPTION: dict[type, str] = {
    messages.Disarm: "disarmed the robot",
    messages.Goto: "sent a goal",
    messages.Teleop: "drove by hand",
}


class Desk:
    def __init__(self, name: str, control: Control, binding: Binding, office: Office) -> None:
        self.binding, self.office = binding, office
        self._rounds = office.rounds
        self._name = name
        self._control = control
        self._gate = control.gate
        self._event = control.outlet.event
        self._closed = False
        self._routes_welcome = False
        """A planner that repeats its path must not take the robot back from an operator."""
        self._ignoring_routes = False
        control.intake.on_route = self._route

    def close(self) -> None:
        """Disarm for good."""
        self._closed = True
        self._gate.disarm()
        self._control.step()
        self._rounds.review("the agent was shut down")

    def stop(self, operator: str) -> None:
        self._control.trip(Fault.OPERATOR_STOP, f"stopped by {operator}")
        self._rounds.review()

    def handover(self, how: Handover, operator: str) -> None:
        self._routes_welcome &= how in ("released", "lapsed")
        interrupted = self._control.decision.action == "move"
        if not self._rounds.outlasts(how, operator):
            self._gate.let_go()
        self._control.step()
        self._rounds.review(_HANDOVER[how].format(operator))
        incident = how == "takeover" or (how == "lapsed" and interrupted)
        self._event(how, _HANDOVER[how].format(operator), incident=incident)

    def obey(self, order: messages.Order, operator: str) -> None:
        control, gate, now_s = self._control, self._gate, time.monotonic()
        match order:
            case messages.Arm():
                self._arm(operator)
            case messages.Disarm():
                gate.disarm()
                self._event("disarmed", f"disarmed by {operator}")
            case messages.ClearStop():
                self._clear_stop(operator)
            case messages.Goto():
                self._goto(order, operator)
            case messages.Resume():
                self._need_armed()
                if not control.goals.unfinished:
                    raise RefusedError("not_now", "there is no paused goal")
                self._need_ready(control.needs_fix)
                gate.pursue(now_s)
                self._event("resumed", f"{operator} resumed the goal")
            case messages.ResumeMission():
                self._need_ready(False)
                self._rounds.resume()
            case messages.RunMission(name, laps):
                mission = self.office.archive.mission(name)
                self._need_ready(False)
                self._rounds.run(name, mission, laps, operator)
            case messages.AbortMission():
                self._rounds.abort(operator)
            case messages.Pause():
                gate.let_go()
            case messages.Cancel():
                gate.let_go()
                control.goals.set(None)
                self._event("cancelled", f"{operator} cancelled the goal")
            case messages.Teleop(vx, vy, wz, unguarded):
                if (vx, vy, wz) != STILL:
                    self._need_ready(False)
                gate.teleop((vx, vy, wz), now_s, guarded=not unguarded)
        self._routes_welcome = isinstance(order, messages.Arm)
        control.step()
        self._rounds.review(f"{operator} {_INTERRUPTION.get(type(order), 'paused it')}")

    def status(self) -> Status:
        control, now_s = self._control, time.monotonic()
        intake, planned = control.intake, control.planned
        stance, doubt = intake.stance, planned.command.doubt if planned else None
        self._rounds.review()
        return Status(
            robot=self._name,
            mode=control.decision.mode,
            armed=self._gate.armed,
            stopped=self._gate.response is Response.LATCH,
            reason="; ".join(filter(None, (control.outlet.notice, self._reason()))),
            faults=tuple(fault.value for fault in ranked(self._gate.faults)),
            pose=stance and (*stance.position_m[:2], stance.yaw_rad),
            measured=stance.twist if stance else STILL,
            commanded=control.decision.twist,
            speed_limit_mps=control.speed_limit_mps,
            goal=self._goal(),
            sensors=tuple(
                SensorStatus(
                    name=name,
                    state=watch.state(now_s),
                    age_s=None if watch.good_s is None else now_s - watch.good_s,
                )
                for name, watch in intake.watches.items()
            ),
            battery=intake.battery,
            clock_offsets_s=dict(intake.health.clock_offsets_s),
            dropped={" ".join(key): count for key, count in intake.health.dropped.items()},
            base_temperature_c=intake.temperature_c,
            plan_ms=planned.duration_s * 1000 if planned else None,
            samples=control.governor.samples,
            descriptor=self.binding.status(),
            doubt=None if doubt is None else DoubtStatus(**doubt._asdict()),
            site=self.office.premises.status(),
            mission=self._rounds.status(),
            teaching=self.office.lessons.status(),
            last_event=self._rounds.events.last,
        )

    def _goto(self, order: messages.Goto, operator: str) -> None:
        control, on_site = self._control, order.frame == "site"
        self._need_ready(on_site or control.siting.fenced)
        place = order.x_m, order.y_m, order.yaw_rad, order.tolerance_m
        if on_site:
            control.goals.set_on_site(Target(*place), control.intake.site.fix)
        else:
            control.goals.set(SetGoal(*place))
        self._gate.pursue(time.monotonic())
        where = f"({order.x_m:.2f}, {order.y_m:.2f}){' on the site' if on_site else ''}"
        self._event("goal", f"{operator} set the goal {where}")

    def _route(self, path: list[Point], yaw_rad: float | None, source: str) -> None:
        control, gate, stance = self._control, self._gate, self._control.intake.stance
        if not (gate.armed and self._routes_welcome) or stance is None:
            if path and not self._ignoring_routes:
                self._ignoring_routes = True
                self._event("ignored", f"ignoring {source} until the next `fleetfoot arm`")
            return
        self._ignoring_routes = False
        goal = SetGoal(*path[-1], yaw_rad) if path else None
        goals, way = control.goals, joined(path, stance.position_m[:2])
        if goal is None:
            gate.let_go()
            if goals.goal is not None:
                self._event("cancelled", f"{source} cancelled the goal")
            goals.set(None)
        elif goal == goals.goal and gate.pursuing:
            goals.reroute(way)
        elif not self.office.premises.changing:
            goals.set(goal, way)
            gate.pursue(time.monotonic())
            self._event("goal", f"{source} set the goal ({goal.x:.2f}, {goal.y:.2f})")
        control.step()

    def _reason(self) -> str:
        control, goal, mission = self._control, self._goal(), self._rounds.status()
        mode, fix = control.decision.mode, control.intake.site.fix
        if mode == "idle" and goal and goal.state == "unreachable":
            return control.goals.verdict
        if mode == "idle" and goal and goal.state == "paused":
            return f"{control.decision.reason}; `fleetfoot resume` goes on to the paused goal"
        if mode == "idle" and mission and mission.state == "paused":
            return f"{mission.name} is paused: {mission.reason}; `fleetfoot resume` goes on with it"
        if mode == "disarmed" and not control.start_confirmed:
            return f"{control.decision.reason}; arming vouches for {_PATCH}"
        if mode == "autonomy" and control.needs_fix and not fix.usable:
            return fix.reason
        if mode == "autonomy" and mission and mission.state == "dwelling":
            return f"dwelling at {mission.stop_name}"
        causes: list[str | None] = [control.decision.reason]
        if not control.decision.reason and control.planned is not None:
            causes = [control.planned.command.reason or "driving", control.governor.reason]
        if mode in ("autonomy", "teleop"):
            causes.append(control.why_turning_slowly)
        if mission and mission.under_way and mission.state != "blocked":
            causes.append(mission.reason)
        return "; ".join(filter(None, causes))

    def _goal(self) -> GoalStatus | None:
        stance = self._control.intake.stance
        return stance and self._control.goals.status(stance.position_m[:2], self._gate.pursuing)

    def _arm(self, operator: str) -> None:
        if self._closed:
            raise RefusedError("not_now", "the agent is shutting down")
        self._control.step()  # Judge by the faults of this instant.
        was_armed = self._gate.armed
        if (fault := self._gate.arm()) is not None:
            latched = self._gate.response is Response.LATCH
            hint = "; clear the stop with `fleetfoot resume`" if latched else ""
            raise RefusedError("not_now", f"cannot arm: {self._gate.faults[fault]}{hint}")
        if not was_armed and (why := self._misplaced_sensors()):
            self._gate.disarm()
            raise RefusedError("not_now", f"cannot arm: {why}. {REMEDY}")
        patch = f", who vouches for {_PATCH}" if self._control.confirm_start() else ""
        self._event("armed", f"armed by {operator}{patch}")

    def _misplaced_sensors(self) -> str:
        verdicts = self._control.intake.check_mounts(time.monotonic()).items()
        wrong = [f"sensor {name}: {why}" for name, (state, why) in verdicts if state == "disagrees"]
        return "; ".join(wrong)

    def _clear_stop(self, operator: str) -> None:
        stance = self._control.intake.stance
        if stance is not None and (why := fall(stance)):
            raise RefusedError("not_now", f"{why}; stand the robot up first")
        if self._gate.response is Response.LATCH:
            if Fault.FALLEN in self._gate.faults:
                self._control.intake.doubt_mounts()
            self._control.clear_stop()
            self._event("stop_cleared", f"{operator} cleared the stop; still disarmed")

    def _need_armed(self) -> None:
        if not self._gate.armed:
            raise RefusedError("not_now", f"not armed ({self._control.decision.reason})")

    def _need_ready(self, needs_fix: bool) -> None:
        self._need_armed()
        if self.office.premises.changing:
            raise RefusedError("not_now", "a change to the site is being saved")
        if needs_fix and not (fix := self._control.intake.site.fix).usable:
            raise RefusedError("not_now", f"zones and site goals need a site fix: {fix.reason}")
