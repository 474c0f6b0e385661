"""A robot that is led about while a Localiser follows it."""

import math

import numpy as np
import shapely
from msgspec.structs import replace

from fleetfoot import load_robot
from fleetfoot.robot.loading import build_robot
from fleetfoot.site.localiser import Localiser
from fleetfoot.site.map import SiteMap
from fleetfoot.site.matcher import ScanMatcher
from fleetfoot.site.planar import apart
from fleetfoot_tools.sim.faults import REALISTIC
from fleetfoot_tools.sim.leading import LedSimulation, lead, localise, stand
from fleetfoot_tools.sim.world import World


def rig(preset, *sensors, **changes):
    """A preset with only these of its sensors."""
    old = load_robot(preset).descriptor
    kept = tuple(replace(s, **changes) for s in old.sensors if s.name in sensors)
    return build_robot(replace(old, sensors=kept))


SCANNER = rig("jackal", "scan", rate=5, resolution=(540, 1))


def drawn(boxes, size_m, cell_m=0.05):
    """The map of some boxes that lie along the axes, between (0, 0) and `size_m`."""
    xs, ys = (np.arange(-0.5 + cell_m / 2, extent + 0.5, cell_m) for extent in size_m)
    occupied = np.zeros((len(xs), len(ys)), bool)
    for b in boxes:
        occupied[np.ix_(abs(xs - b.x) < b.half_length, abs(ys - b.y) < b.half_width)] = True
    inside = np.outer((xs > 0) & (xs < size_m[0]), (ys > 0) & (ys < size_m[1]))
    return SiteMap(inside & ~occupied, occupied, cell_m, (-0.5, -0.5, 0.0))


class Drive:
    def __init__(self, robot, parts, start, site_map=None, faults=REALISTIC, kind=LedSimulation):
        self.robot, self.localiser = robot, Localiser(robot)
        self.sim = kind(robot, World(parts, 2.4).own_copy(), start, faults=faults)
        self.each_step = lambda: None
        self.log = []
        """Each fix, with the true pose."""
        if site_map is not None:
            self.localiser.use(ScanMatcher(site_map))
        self.stand(0.1)

    @property
    def fix(self):
        return self.localiser.fix

    @property
    def error(self):
        distance_m, turn_rad = apart(self.fix.pose, self.sim.placement)
        return distance_m, math.degrees(turn_rad)

    def seed(self, pose):
        self.localiser.seed(pose)
        return self.stand(2.5)

    def stand(self, duration_s):
        return self.follow(stand(self.sim, duration_s))

    def go(self, *corners, yaw=None):
        line = shapely.LineString([self.sim.placement[:2], *corners]).segmentize(0.1)
        return self.follow(lead(self.sim, self.robot.motion, list(line.coords), yaw))

    def follow(self, steps):
        for frames in steps:
            self.each_step()
            localise(self.localiser, self.sim, frames)
            self.log.append((self.fix, self.sim.placement))
        return self

    def always_honest(self):
        """Whether the uncertainty has covered the true error whenever there was a fix."""
        return all(apart(f.pose, true)[0] <= f.uncertainty_m for f, true in self.log if f.usable)
