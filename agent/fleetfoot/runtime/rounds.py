"""Joins a mission's runner to the control loop. Everything here runs on the event loop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from fleetfoot.errors import InputError
from fleetfoot.link.agent import Handover
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import MissionStatus
from fleetfoot.missions.mission import Mission
from fleetfoot.missions.report import Event, Report
from fleetfoot.missions.runner import Facts, Runner
from fleetfoot.missions.vitals import Vitals
from fleetfoot.runtime.control import Control
from fleetfoot.runtime.disk import Disk
from fleetfoot.runtime.history import EventLog, Reports, SavedRun

_SAVE_S = 20.0


class Rounds:
    def __init__(self, control: Control, state_dir: Path, disk: Disk) -> None:
        self.events, self.reports = EventLog(state_dir, disk), Reports(state_dir, disk)
        self._control = control
        self._saved = SavedRun(state_dir, disk)
        self._saved_s = 0.0
        self._vitals = Vitals()
        self._runner: Runner | None = None
        self._silent: str | None = None
        """The operator whose link was lost under the mission."""
        if progress := self._saved.read():
            self._runner = Runner(progress, control.top_mps, self._vitals)
            self._runner.reason = "the agent was restarted"
        control.on_goal_ended = lambda state, text: self.events.add(
            Event(kind=f"goal_{state}", text=text)
        )

    def tell(self, event: Event) -> None:
        self.events.add(event)
        self._control.outlet.event(
            f"mission_{event.kind}" if event.mission else event.kind, event.text
        )

    def run(self, name: str, mission: Mission, laps: int | None, operator: str) -> None:
        if (before := self._runner) is not None and before.under_way:
            raise RefusedError("not_now", f"{before.progress.name} is running; abort it first")
        if laps is not None:
            mission = msgspec.structs.replace(mission, laps=laps)
        with _as_refusal(f"cannot run {name}"):
            facts, top_mps = self._facts(), self._control.top_mps
            runner = Runner.start(name, mission, time.monotonic(), facts, top_mps, self._vitals)
        if before is not None:
            before.abort(f"{operator} started {name}")
            self._publish(before)
        self._runner = runner
        self._set_going(runner)

    def resume(self) -> None:
        if (runner := self._runner) is None or runner.ended:
            raise RefusedError("not_now", "there is no paused mission")
        with _as_refusal(f"cannot resume {runner.progress.name}"):
            runner.resume(time.monotonic(), self._facts())
        self._set_going(runner)

    def abort(self, operator: str) -> None:
        if (runner := self._runner) is None or runner.ended:
            raise RefusedError("not_now", "there is no mission to abort")
        runner.abort(f"by {operator}")
        self._publish(runner)

    def outlasts(self, how: Handover, operator: str) -> bool:
        """Whether the mission's own rule keeps it going through this change of control."""
        if (runner := self._runner) is None or not runner.under_way:
            return False
        rule = runner.mission.when_link_lost
        if how == "lapsed" and rule != "hold":
            self._silent = operator
            return True
        return how == "released" and rule == "continue"

    def heard(self, operator: str) -> None:
        if operator == self._silent:
            self._silent = None

    def review(self, why: str = "") -> None:
        """Pause the mission if anything has taken the robot from it."""
        control, runner = self._control, self._runner
        if runner and runner.under_way and not (control.gate.pursuing and control.goals.on_mission):
            runner.pause(why or control.decision.reason)
            self._publish(runner)

    def cycle(self) -> None:
        """After each plan."""
        self.review()
        now_s, runner, intake = time.monotonic(), self._runner, self._control.intake
        if runner is None or not runner.under_way:
            self._vitals.note(now_s, intake.battery, intake.temperature_c, False)
        else:
            runner.step(now_s, self._facts(runner))
            self._publish(runner, save=now_s - self._saved_s > _SAVE_S)

    def status(self) -> MissionStatus | None:
        if (runner := self._runner) is None:
            return None
        progress, mission = runner.progress, runner.mission
        held = runner.under_way and not self._control.gate.wants_plans
        return MissionStatus(
            name=progress.name,
            state="holding" if held else runner.state,
            reason=runner.reason,
            lap=progress.lap,
            laps=mission.laps,
            stop=progress.index,
            stop_name=mission.name_of(progress.index),
            stops=len(mission.stops),
            when_link_lost=mission.when_link_lost,
        )

    def _set_going(self, runner: Runner) -> None:
        control, self._silent = self._control, None
        control.goals.set(None)
        control.goals.on_mission = True
        control.gate.pursue(time.monotonic())
        self._publish(runner)

    def _facts(self, runner: Runner | None = None) -> Facts:
        control = self._control
        intake, planned, stance = control.intake, control.planned, control.intake.stance
        state, reason = "driving" if control.gate.wants_plans else "holding", ""
        if runner and planned and control.goals.answers(runner.target, planned.orders.goal):
            state, reason = planned.command.state, planned.command.reason
        return Facts(
            intake.site.fix,
            state,
            reason,
            at_rest=control.at_rest(),
            battery=intake.battery,
            temperature_c=intake.temperature_c,
            tilt_deg=stance.tilt_deg if stance else 0.0,
            linked=self._silent is None,
        )

    def _publish(self, runner: Runner, *, save: bool = False) -> None:
        """Pass on what the runner now wants, and what it has to tell."""
        control, goals = self._control, self._control.goals
        goals.mission_target = runner.target
        if runner.under_way:
            least_mps = 1.5 * control.intake.robot.motion.dead_speed_mps
            control.mission_mps = min(runner.top_mps, max(runner.speed_mps, least_mps))
        elif goals.on_mission:
            goals.on_mission = False
            if control.gate.pursuing:  # Otherwise it may be teleop that has the robot.
                control.gate.let_go()
        for item in (news := runner.take_news()):
            self.tell(self._filed(item) if isinstance(item, Report) else item)
        if news or save:
            self._saved_s = time.monotonic()
            self._saved.store(None if runner.ended else runner.saved())

    def _filed(self, report: Report) -> Event:
        reached = sum(stop.outcome == "reached" for stop in report.stops)
        return Event(
            kind="lap",
            text=f"lap {report.lap} reached {reached} of {len(report.stops)} stops",
            mission=report.mission,
            lap=report.lap,
            report=self.reports.add(report),
        )


@contextmanager
def _as_refusal(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise RefusedError("not_now", f"{what}: {error}") from None
