"""A Localiser and a mission's Runner in lock-step with a Navigator, wired as in the agent."""

from collections.abc import Callable
from typing import NamedTuple

from fleetfoot.missions.aiming import Helm
from fleetfoot.missions.mission import Mission
from fleetfoot.missions.report import Event
from fleetfoot.missions.runner import Facts, Runner
from fleetfoot.safety.motion import Stance
from fleetfoot.site.localiser import Localiser
from fleetfoot.site.matcher import ScanMatcher
from fleetfoot.site.planar import Placement, apart
from fleetfoot_tools.sim.episode import Lockstep
from fleetfoot_tools.sim.leading import localise
from fleetfoot_tools.sim.localiser import SimulatedLocaliser
from fleetfoot_tools.sim.world import Point

_WAITING_S, _LOOKING_S = 3.0, 30.0


class Call(NamedTuple):
    """How the mission ended one stop."""

    outcome: str
    reason: str
    stood: Placement
    """Truly, as the dwell ended."""


class Patrol:
    def __init__(
        self,
        lockstep: Lockstep,
        matcher: ScanMatcher,
        outside: SimulatedLocaliser | None = None,
        after_cycle: Callable[[], None] = lambda: None,
    ) -> None:
        """The matcher's map guides the route. Scans are matched only with no `outside`."""
        self._lockstep, self._outside, self._after_cycle = lockstep, outside, after_cycle
        self.localiser = Localiser(lockstep.navigator.robot)
        self.localiser.use(None if outside else matcher)
        self.worst_fix_m = 0.0
        """If the site frame is the world's."""
        lockstep.navigator.set_site_map(matcher.map)

    def get_fix(self, seed: Placement, open_ground: Point) -> None:
        """Do as an operator would: set a rough pose, and if that is not enough, drive a little."""
        sim, navigator = self._lockstep.simulation, self._lockstep.navigator
        self._cycle()
        if self._outside is None:
            self.localiser.seed(seed)
        while not self.localiser.fix.usable and sim.t_s < _LOOKING_S and not sim.mishap:
            if sim.t_s > _WAITING_S and navigator.pilot.goal is None:
                navigator.set_goal(*sim.to_odometry((*open_ground, 0.0))[:2])
            self._cycle()
        navigator.cancel()

    def run(self, mission: Mission, limit_s: float) -> tuple[list[Call], str]:
        """The stops that were ended, in order, and why there were no more."""
        sim, navigator = self._lockstep.simulation, self._lockstep.navigator
        facts, calls, end_s = Facts(self.localiser.fix), list[Call](), sim.t_s + limit_s
        if not facts.fix.usable:
            return calls, facts.fix.reason
        runner = Runner.start("round", mission, sim.t_s, facts, navigator.robot.motion.forward_mps)
        helm = Helm(navigator)
        while runner.under_way and not sim.mishap and sim.t_s < end_s:
            runner.step(sim.t_s, facts)
            helm.steer(runner.target, facts.fix, runner.speed_mps)
            for news in runner.take_news():
                if isinstance(news, Event) and news.stop and news.kind != "arrived":
                    calls.append(Call(news.stop.outcome, news.stop.reason, sim.placement))
            facts = self._cycle()
        late = f"out of time: {facts.state}, {facts.reason}"
        return calls, sim.mishap or (late if runner.under_way else runner.reason)

    def _cycle(self) -> Facts:
        lockstep, localiser, sim = self._lockstep, self.localiser, self._lockstep.simulation
        sample = lockstep.cycle()
        self._after_cycle()
        localise(localiser, sim, lockstep.frames)
        for located in self._outside.poll() if self._outside else ():
            localiser.correct_frame(located.site_from_odom)
        fix = localiser.fix
        lockstep.navigator.set_site_pose(
            fix.odom_from_site if fix.usable else None, fix.uncertainty_m
        )
        if fix.usable and fix.pose is not None:
            self.worst_fix_m = max(self.worst_fix_m, apart(fix.pose, sim.placement)[0])
        at_rest = Stance.of(sim.t_s, sim.odometry_pose, sim.twist).at_rest
        return Facts(fix, sample.state, sample.reason, at_rest)
