"""Maps that are made by driving, and rounds repeated on them."""

import math

import numpy as np
import pytest

from fleetfoot import InputError
from fleetfoot.missions.runner import Facts, Runner
from fleetfoot.missions.teaching import Teacher
from fleetfoot.site.map import load_map, moved, save_map
from fleetfoot.site.planar import apart, compose, inverse, relative
from fleetfoot_tools.sim.faults import Faults
from fleetfoot_tools.sim.leading import LedSimulation
from fleetfoot_tools.sim.world import box, cylinder, room, table_of
from localising.drives import SCANNER, Drive, rig

DRIFT = Faults(distance_drift=0.01, own_origin=True)
SHORT_SIGHTED = rig("jackal", "scan", rate=5, resolution=(540, 1), range=(0.1, 8.0))


class Wandering(LedSimulation):
    """Its heading drifts by a degree a minute, at rest too."""

    def _move(self, dt_s):
        super()._move(dt_s)
        self._odometry = compose(self._odometry, (0, 0, math.radians(dt_s / 60)))


def ring():
    """A corridor 200 m round. Its north side is bare for 40 m, so mapping must drift there."""
    cabinets = [
        *(box((x, x + 0.8), (0, 0.4)) for x in (5, 11, 18, 24, 33, 39, 47, 54, 60)),
        *(box((62.6, 63), (y, y + 0.8)) for y in (7, 15, 22, 30, 36)),
        *(box((0, 0.4), (y, y + 0.8)) for y in (4, 12, 21, 27, 35)),
        *(box((x, x + 0.8), (42.6, 43)) for x in (5, 52, 58)),
    ]
    return [*room((0, 63), (0, 43)), box((3, 60), (3, 40)), *cabinets]


def repeat(drive, mission):
    """Steer by the fix alone. Returns the report, and where the robot truly stood at each stop."""
    runner = Runner.start("round", mission, drive.sim.t_s, Facts(drive.fix), 1.5)
    state, news, stood = "driving", [], []
    while runner.under_way:
        runner.step(drive.sim.t_s, Facts(drive.fix, state))
        news += (latest := runner.take_news())
        stood += [drive.sim.placement for item in latest if getattr(item, "kind", "") == "arrived"]
        state, twist = "driving", (0, 0, 0)
        if (target := runner.target) is not None:
            x, y, turn = relative(drive.fix.pose, (target.x_m, target.y_m, target.yaw_rad or 0))
            if math.hypot(x, y) > 0.05:
                off = math.atan2(y, x)
                twist = (min(1.5, 2 * x) * (abs(off) < 0.3), 0, 3 * off)
            elif target.yaw_rad is not None and abs(turn) > 0.02:
                twist = (0, 0, 3 * turn)
            else:
                state = "arrived"
        drive.sim.command(twist)
        drive.follow([drive.sim.advance(0.1)])
        assert drive.sim.t_s < 900
    return next(item for item in news if hasattr(item, "stops")), stood


def test_s6_a_200_m_round_is_repeated_the_next_day_from_another_spot(tmp_path):
    origin, teacher, truths = (8.0, 1.5, 0.0), Teacher("round"), []
    drive = Drive(SHORT_SIGHTED, ring(), origin, None, DRIFT, Wandering)
    drive.localiser.start_mapping(drive.sim.t_s)
    drive.each_step = lambda: teacher.note(drive.sim.t_s, drive.fix)
    for corners in (
        [(34, 1.5)],
        [(61.5, 1.5), (61.5, 22)],
        [(61.5, 41.5), (1.5, 41.5), (1.5, 36)],
        [(1.5, 1.5), (10, 1.5)],
    ):
        teacher.mark(drive.go(*corners).sim.t_s, drive.fix)
        truths.append(drive.sim.placement)
    assert drive.sim.travelled_m > 200
    taught, _ = drive.localiser.stop_mapping()()
    mission = teacher.mission(taught.moved)
    # Closing the loop puts the last stop where it belongs beside the first keyframes.
    last = relative(origin, truths[-1])
    assert apart(drive.fix.pose, last)[0] > 0.15
    assert math.dist(mission.stops[-1].position, last[:2]) < 0.05
    save_map(taught.map, tmp_path / "site.yaml")

    start = (4.0, 1.2, 0.5)
    drive = Drive(SHORT_SIGHTED, ring(), start, load_map(tmp_path / "site.yaml"), DRIFT, Wandering)
    with pytest.raises(InputError, match="no site fix"):
        repeat(drive, mission)
    drive.seed(compose(relative(origin, start), (0.6, 0.3, -0.2)))
    report, stood = repeat(drive, mission)
    assert [stop.outcome for stop in report.stops] == ["reached"] * 4
    assert all(0 < stop.uncertainty_m < 0.15 for stop in report.stops)
    for here, truth in zip(stood, truths, strict=True):
        assert apart(here, truth)[0] < 0.15
        assert apart(here, truth)[1] < math.radians(5)
    by_odometry = compose(start, drive.sim.to_odometry(drive.sim.placement))
    assert apart(by_odometry, drive.sim.placement)[0] > 0.5


def test_whoever_walks_with_the_robot_neither_holds_it_back_nor_stays_on_the_map():
    start = (10.0, 1.5, 0.0)
    drive = Drive(SHORT_SIGHTED, room((0, 40), (0, 3)), start, None, DRIFT)

    def follow():
        drive.sim.world.people = table_of([cylinder(drive.sim.placement[0] + 1.2, 2.2, 0.22, 1.7)])

    drive.each_step = follow
    drive.localiser.start_mapping(drive.sim.t_s)
    drive.stand(3).go((28, 1.5))
    assert apart(compose(start, drive.fix.pose), drive.sim.placement)[0] < 0.3
    site_map = drive.localiser.stop_mapping()()[0].map
    walls_m = moved(start, site_map.centres_m(np.argwhere(site_map.occupied)))
    passed = walls_m[(walls_m[:, 0] > 12) & (walls_m[:, 0] < 27)]
    assert np.minimum(abs(passed[:, 1]), abs(passed[:, 1] - 3)).max() < 0.1
    assert np.diff(np.sort(passed[passed[:, 1] > 2, 0])).max() < 0.3
    inside, outside = (moved(inverse(start), np.array([(20.0, y)])) for y in (0.5, -0.3))
    assert site_map.holds(site_map.free, inside).all()
    assert not site_map.holds(site_map.free, outside).any()


def test_the_fix_goes_on_against_the_new_map():
    start = (2.0, 2.0, 0.3)
    drive = Drive(SCANNER, [*room((0, 8), (0, 5)), box((5, 6), (4, 5))], start)
    drive.localiser.start_mapping(drive.sim.t_s)
    drive.localiser.adopt(*drive.stand(3).go((6, 2)).localiser.stop_mapping()())
    assert drive.go((2, 3)).fix.source == "scans"
    assert apart(compose(start, drive.fix.pose), drive.sim.placement)[0] < 0.04


def test_teaching_in_an_empty_field_makes_no_map():
    drive = Drive(SCANNER, [], (0, 0, 0))
    drive.localiser.start_mapping(drive.sim.t_s)
    with pytest.raises(InputError, match="no walls"):
        drive.go((3, 0)).localiser.stop_mapping()()
