"""Two ways to run a mission on injected time: a point that obeys at once, and the Navigator."""

import math

from fleetfoot.missions.aiming import Helm
from fleetfoot.missions.mission import Mission, Stop
from fleetfoot.missions.report import Event, Report
from fleetfoot.missions.runner import Facts, Runner
from fleetfoot.site.fix import Fix
from fleetfoot.site.planar import ORIGIN, compose


def mission_of(*stops, **fields):
    stops = tuple(stop if isinstance(stop, Stop) else Stop(position=stop) for stop in stops)
    return Mission(schema=1, stops=stops, **fields)


def fixed(pose, site_from_odom=ORIGIN):
    return Fix("fixed", "", site_from_odom, compose(site_from_odom, pose), 0.04, "localiser")


class Run:
    def __init__(self):
        self.news, self.track, self.t = [], [], 0.0

    def until(self, condition, limit_s=3600):
        deadline_s = self.t + limit_s
        while not condition():
            assert self.t < deadline_s, (self.runner.state, self.runner.reason, self.track[-1])
            self.step()
            self.news += [(self.t, item) for item in self.runner.take_news()]
        return self

    def wait(self, duration_s):
        end_s = self.t + duration_s
        return self.until(lambda: self.t >= end_s)

    def to_a_halt(self, limit_s=3600):
        return self.until(lambda: not self.runner.under_way, limit_s)

    def events(self, *kinds):
        return [
            (t, item) for t, item in self.news if isinstance(item, Event) and item.kind in kinds
        ]

    @property
    def reports(self):
        return [item for _, item in self.news if isinstance(item, Report)]


class Dot(Run):
    """`senses(dot)` gives the facts that differ from a healthy robot's."""

    def __init__(self, mission, senses=lambda dot: {}, speed_mps=1.0):
        super().__init__()
        self.pose, self.state, self.senses = ORIGIN, "idle", senses
        self.runner = Runner.start("round", mission, 0.0, self.facts(), speed_mps)

    def facts(self):
        return Facts(fixed(self.pose), self.state)._replace(**self.senses(self))

    def step(self):
        self.t += 0.25
        self.runner.step(self.t, self.facts())
        self.state = "idle"
        if (target := self.runner.target) is not None:
            x, y, yaw = self.pose
            gap_m = math.dist((x, y), (target.x_m, target.y_m))
            share = min(1.0, 0.25 * self.runner.speed_mps / max(gap_m, 1e-9))
            yaw = yaw if target.yaw_rad is None else target.yaw_rad
            self.pose = x + share * (target.x_m - x), y + share * (target.y_m - y), yaw
            self.state = "arrived" if share == 1 else "driving"
        self.track.append(self.pose)


class Driven(Run):
    def __init__(self, mission, lockstep, site_from_odom=lambda t: ORIGIN):
        super().__init__()
        self.lockstep, self.site_from_odom = lockstep, site_from_odom
        self.helm, self.state, self.reason = Helm(lockstep.navigator), "idle", ""
        self.runner = Runner.start("round", mission, 0.0, self.facts(), 1.0)

    def facts(self):
        simulation = self.lockstep.simulation
        pose = simulation.to_odometry(simulation.placement)
        at_rest = simulation.speed_mps < 0.02 and abs(simulation.twist[2]) < 0.05
        return Facts(fixed(pose, self.site_from_odom(self.t)), self.state, self.reason, at_rest)

    def step(self):
        facts = self.facts()
        self.runner.step(self.t, facts)
        self.helm.steer(self.runner.target, facts.fix, self.runner.speed_mps)
        sample = self.lockstep.cycle()
        self.t, self.state, self.reason = self.lockstep.simulation.t_s, sample.state, sample.reason
        self.track.append((sample.x, sample.y, sample.yaw))
        assert not self.lockstep.simulation.mishap
