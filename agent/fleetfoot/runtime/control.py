"""The control loop's step: gather the faults, ask the gate, and send what it allows."""

import math
import time
from collections.abc import Callable

from fleetfoot.command import Twist
from fleetfoot.robot.derived import Motion, Robot
from fleetfoot.runtime.goals import Goals
from fleetfoot.runtime.intake import Intake
from fleetfoot.runtime.journal import robot_change
from fleetfoot.runtime.journal_records import SetCaution, SetRobot, SetSpeedLimit
from fleetfoot.runtime.latch import Latch
from fleetfoot.runtime.outlet import Outlet
from fleetfoot.runtime.siting import Siting
from fleetfoot.runtime.worker import Orders, Planned, Worker
from fleetfoot.safety.faults import RESPONSE, Fault, Response
from fleetfoot.safety.gate import GUARD_ACTS_S, HOLD_PATIENCE_S, Decision, Gate
from fleetfoot.safety.governor import Governor
from fleetfoot.safety.limiter import STILL
from fleetfoot.safety.motion import POSE_STALE_S, FollowWatch, Stance, fall
from fleetfoot.safety.sensors import blind_spot, blindness, turning_limit

GUARD_SILENT_S = 0.2
PLANNER_SILENT_S = 0.5
REMOTE_LINGER_S = 0.5
_UNGUARDED = f"no word from the guard for {GUARD_SILENT_S} s: it is down, or cannot reach the base"
_REMOTE = "the handheld remote has control"


class Control:
    """Everything here runs on the event loop."""

    def __init__(
        self,
        intake: Intake,
        worker: Worker,
        outlet: Outlet,
        latch: Latch,
        siting: Siting,
        max_speed_mps: float,
        samples: int,
    ) -> None:
        motion, now_s = intake.robot.motion, time.monotonic()
        self._max_speed_mps, self._samples = max_speed_mps, samples
        self.gate = Gate(motion, max_speed_mps, now_s)
        self._fit(motion)
        self.intake, self.outlet, self.siting = intake, outlet, siting
        self.decision = Decision("silent", STILL, "disarmed", "starting")
        self.planned: Planned | None = None
        self.goals = Goals()
        self.on_goal_ended: Callable[[str, str], None] = lambda state, text: None
        self.mission_mps = math.inf
        self._placed_s = now_s
        self.temperature_c: float | None = None
        self.base_failure: str | None = None
        """Why the base driver's coroutine is not running."""
        self.caution = SetCaution()
        self.why_turning_slowly = ""
        self._worker = worker
        self._latch = latch
        self._robot: SetRobot | None = None
        self._map_from_s = -math.inf
        self.start_confirmed = False
        intake.on_frame, intake.on_jump, intake.on_remote = worker.wake, self._jumped, self._yield
        intake.on_swap = self._swapped
        if (reason := latch.read()) is not None:
            self.gate.report(Fault.OPERATOR_STOP, reason, now_s)
            outlet.event("latched", f"still {reason}")

    @property
    def speed_limit_mps(self) -> float:
        return min(self.governor.speed_mps, self.mission_mps if self.goals.on_mission else math.inf)

    @property
    def needs_fix(self) -> bool:
        return self.siting.fenced or self.goals.on_mission or self.goals.target is not None

    def step(self, *, periodic: bool = False, frame_arrived_s: float | None = None) -> None:
        now_s = time.monotonic()
        stance = self.fresh_stance(now_s)
        known = set(self.gate.faults)
        was_armed = self.gate.armed
        self._gather_faults(now_s, stance)
        self._review_fix(now_s)
        self._send(now_s, stance, periodic, frame_arrived_s)
        for fault in self.gate.faults.keys() - known:
            self._announce(fault, was_armed)
        for fault in known - self.gate.faults.keys():
            self.outlet.event("cleared", f"cleared: {fault.value}")

    def trip(self, fault: Fault, detail: str) -> None:
        """Act on a fault at once. Telling anyone, or the disk, comes after the stop."""
        if fault not in self.gate.faults and fault not in self.outlet.expected:
            now_s, was_armed = time.monotonic(), self.gate.armed
            self.gate.report(fault, detail, now_s)
            self._send(now_s, self.fresh_stance(now_s), False, None)
            self._announce(fault, was_armed)

    def at_rest(self) -> bool:
        """Whether another descriptor may be taken up."""
        if (stance := self.fresh_stance(time.monotonic())) is not None:
            return stance.at_rest and not self.gate.commanding
        # The descriptor itself may be why the driver gives no pose, so there must be a way back.
        return not (self.gate.armed and self.gate.commanding)

    def still(self) -> bool:
        """Neither told to move nor seen to, though the stop may not have been confirmed yet."""
        stance = self.fresh_stance(time.monotonic())
        return self.decision.twist == STILL and (stance is None or stance.at_rest)

    def bind(self, robot: Robot) -> None:
        self.intake.bind(robot)
        self.gate.set_motion(robot.motion, time.monotonic())
        self._fit(robot.motion)
        self._robot, self.planned = robot_change(robot), None

    def clear_stop(self) -> None:
        self.gate.clear_stop()
        self._latch.store(None)

    def confirm_start(self) -> bool:
        """Lay the starting patch here, unless the map has been kept since the last one."""
        needed, self.start_confirmed = not self.start_confirmed, True
        if needed:
            self._map_from_s = time.monotonic()
        return needed

    def accept(self, planned: Planned) -> None:
        """Take a cycle's result from the worker, and send its first command at once."""
        if planned.orders.robot is not self._robot:
            return
        self.planned, command = planned, planned.command
        self.governor.update(time.monotonic(), planned.duration_s, self.temperature_c)
        goals, stance = self.goals, self.intake.stance
        if planned.orders.goal is goals.ordered and self.gate.wants_plans and stance is not None:
            self.gate.follow(command.plan)
            if goals.note(command, stance.position_m[:2]):
                self.gate.let_go()
                self.outlet.event(goals.state, goals.verdict)
                self.on_goal_ended(goals.state, goals.verdict)
        self.step(frame_arrived_s=planned.frame_arrived_s)

    def planner_failed(self, why: str) -> None:
        self.start_confirmed = False  # The map cannot be trusted either.
        self.trip(Fault.PLANNER_FAILED, why)

    def fresh_stance(self, now_s: float) -> Stance | None:
        stance = self.intake.stance
        return stance if stance is not None and now_s - stance.t <= POSE_STALE_S else None

    def _review_fix(self, now_s: float) -> None:
        """As after any long hold, a fix that comes back late does not set the robot off."""
        if not (self.gate.pursuing and self.needs_fix) or self.intake.site.fix.usable:
            self._placed_s = now_s
        elif now_s - self._placed_s > HOLD_PATIENCE_S and not self.goals.on_mission:
            self.gate.let_go()

    def _send(
        self, now_s: float, stance: Stance | None, periodic: bool, frame_arrived_s: float | None
    ) -> None:
        yaw_rps, self.why_turning_slowly = turning_limit(
            self.intake.robot, self.intake.health.untimed
        )
        self.gate.max_yaw_rps = yaw_rps or math.inf
        at_rest = stance is not None and stance.at_rest
        self.decision = self.gate.decide(now_s, at_rest, self._vet)
        if self.decision.twist != STILL and (later_s := time.monotonic()) - now_s > GUARD_ACTS_S:
            # Frozen while deciding: the old decision would undo the guard's stop.
            now_s, self.decision = later_s, self.gate.decide(later_s, at_rest, self._vet)
        self.outlet.send(self.decision, now_s, commanding=self.gate.commanding)
        plan_s = self.planned.command.plan.start_s if self.planned else None
        self.outlet.record(self.decision, periodic, plan_s, frame_arrived_s)
        goals, fix = self.goals, self.intake.site.fix
        goals.order(self.gate.wants_plans, fix)
        self._worker.orders = Orders(
            goals.ordered,
            SetSpeedLimit(self.speed_limit_mps, yaw_rps),
            self.governor.samples,
            self.outlet.in_force(self.decision),
            self._map_from_s,
            self._robot,
            self.caution,
            self.siting.standing(fix) + ((goals.moved,) if goals.moved else ()),
        )

    def _fit(self, motion: Motion) -> None:
        fastest_mps = max(motion.forward_mps, motion.reverse_mps, motion.lateral_mps)
        self.top_mps = min(self._max_speed_mps, fastest_mps)
        self.governor = Governor(self._samples, self.top_mps, 1.5 * motion.dead_speed_mps)
        self._follow = FollowWatch(motion)

    def _gather_faults(self, now_s: float, stance: Stance | None) -> None:
        guard_silent = now_s - self.outlet.pulse.guard_s() > GUARD_SILENT_S
        planner_silent = now_s - self._worker.alive_s > PLANNER_SILENT_S
        remote = now_s - self.intake.remote_s < REMOTE_LINGER_S
        ignored = stance and self._follow.check(now_s, self.decision.twist, stance)
        findings = {
            Fault.FALLEN: stance and fall(stance),
            Fault.REMOTE: remote and _REMOTE,
            Fault.NOT_FOLLOWING: ignored and f"{ignored}, in mode {self.intake.mode or 'unknown'}",
            Fault.GUARD_SILENT: guard_silent and _UNGUARDED,
            Fault.BASE_UNREACHABLE: self.base_failure or self.outlet.failure,
            Fault.POSE_STALE: stance is None and f"no pose from the base for {POSE_STALE_S} s",
            Fault.BLIND: blindness(self.intake.watches.values(), now_s),
            Fault.PLANNER_SILENT: planner_silent and f"no plan for {PLANNER_SILENT_S} s",
        }
        for fault, detail in findings.items():
            if detail and fault not in self.outlet.expected:
                self.gate.report(fault, detail, now_s)
            else:
                self.gate.clear(fault)

    def _vet(self, twist: Twist, guarded: bool) -> tuple[Twist, str]:
        if why := blind_spot(self.intake.watches.values(), time.monotonic(), twist):
            return STILL, f"cannot see that way: {why}"
        if self.gate.pursuing or not (guarded or self.siting.fenced):
            return twist, ""
        planned, stance = self.planned, self.intake.stance
        if planned is None or stance is None or planned.orders.map_from_s != self._map_from_s:
            return STILL, "waiting for a map"
        if not self.siting.knows_zones(planned.orders.standing):
            return STILL, "taking up the zones"
        # The override is for a sensor that sees what is not there. Zones mark what none can see.
        check = planned.check if guarded else planned.check.zones_only()
        return check.filter(stance.pose, stance.twist, twist)

    def _announce(self, fault: Fault, was_armed: bool) -> None:
        detail, latches = self.gate.faults[fault], RESPONSE[fault] is Response.LATCH
        if latches:
            self._latch.store(detail)
        self.outlet.event(fault.value, detail, incident=was_armed or latches)

    def _jumped(self, why: str) -> None:
        self._map_from_s, self.start_confirmed = time.monotonic(), False
        if self.goals.unfinished:
            self.goals.state = "failed"
        self.trip(Fault.POSE_JUMP, why)

    def _swapped(self, why: str) -> None:
        self.step()
        self.outlet.event("stale", why, incident=self.gate.armed)

    def _yield(self) -> None:
        self.trip(Fault.REMOTE, _REMOTE)
