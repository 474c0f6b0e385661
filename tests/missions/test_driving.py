"""Missions through the real Navigator, in lock-step with the simulator."""

import math

import pytest
import shapely

from fleetfoot import Settings
from fleetfoot.missions.mission import Stop
from fleetfoot.site.planar import apart, compose
from fleetfoot_tools.sim.episode import start_lockstep
from fleetfoot_tools.sim.world import World, cylinder
from missions.bodies import Driven, mission_of
from scenarios.common import make_robot

# It ends where it starts, and its second and sixth legs pass 0.5 m apart.
EIGHT = [(1, 1), (2, 0.25), (3, 0.25), (4, -1), (4.5, 1), (3, -0.25), (2, -0.25), (0, 0)]


def lockstep_in(*solids):
    robot = make_robot(sensor={"resolution": (120, 16)})
    return start_lockstep(robot, World(solids), settings=Settings(samples=512))


def test_p10_a_figure_of_eight_is_driven_in_order_and_its_blocked_stop_is_skipped():
    stops = [Stop(position=at, heading_deg=45 * i - 90) for i, at in enumerate(EIGHT)]
    mission = mission_of(*stops, dwell=5, when_blocked="skip", patience=2)
    run = Driven(mission, lockstep_in(cylinder(*EIGHT[4], 0.3, 1.0))).to_a_halt(200)
    (report,) = run.reports
    assert [stop.outcome for stop in report.stops] == 4 * ["reached"] + ["skipped"] + 3 * [
        "reached"
    ]
    assert [event.stop.index for _, event in run.events("arrived")] == [0, 1, 2, 3, 5, 6, 7]
    for t, event in run.events("arrived"):
        stop = stops[event.stop.index]
        error_m, error_rad = apart(run.track[round(t / 0.05) - 1], (*stop.position, stop.yaw_rad))
        assert error_m <= 0.15
        assert math.degrees(error_rad) <= 5
        assert event.stop.error_m == pytest.approx(error_m, abs=0.01)
        assert event.stop.error_deg == pytest.approx(math.degrees(error_rad), abs=0.5)
    assert report.stops[4].error_m > 0.3
    assert report.stops[4].reason


def test_a_given_path_is_followed_where_a_straight_line_would_be_shorter():
    path = ((0, 0), (3, 0), (3, 3), (0, 3))
    run = Driven(mission_of(Stop(position=(0, 1), path=path)), lockstep_in()).to_a_halt(60)
    track = shapely.LineString([pose[:2] for pose in run.track])
    assert run.runner.state == "finished"
    assert track.hausdorff_distance(shapely.LineString([*path, (0, 1)])) < 0.6


def test_a_goal_follows_corrections_and_the_planner_is_not_started_again():
    def sliding(t):
        return 0.0, min(0.2 * t, 0.6), min(0.02 * t, 0.06)

    lockstep, recoveries = lockstep_in(), []
    run = Driven(mission_of(Stop(position=(4, 0), heading_deg=0)), lockstep, sliding)

    def halted():
        if lockstep.navigator.pilot.goal is not None:
            recoveries.append(lockstep.navigator.pilot.recovery)
        return not run.runner.under_way

    run.until(halted, 30)
    assert apart(compose(sliding(run.t), run.track[-1]), (4, 0, 0))[0] < 0.1
    assert run.track[-1][1] < -0.7
    assert len(set(map(id, recoveries))) == 1
