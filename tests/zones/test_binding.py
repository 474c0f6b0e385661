"""Zones round a driving robot. Nothing stands in them: they are judged against the true pose."""

import math

import numpy as np
import pytest
import shapely

from fleetfoot import InputError, Navigator
from fleetfoot.site.map import moved
from fleetfoot.site.planar import compose, inverse
from fleetfoot.zones import Zone, Zones
from fleetfoot.zones.raster import lower_round
from fleetfoot_tools.sim.episode import start_lockstep
from fleetfoot_tools.sim.world import World, box, room
from scenarios.common import DECLINED, ORIGIN, make_robot

ODOM_FROM_SITE = (-40.0, 25.0, 0.7)
CORRIDOR = World(room((-3, 9), (-1, 1)))


def zone(name, x, y, speed=None):
    """A rectangle that lies here in the world, drawn in the site's frame."""
    corners = shapely.get_coordinates(shapely.box(x[0], y[0], x[1], y[1]))
    outline = tuple(map(tuple, moved(inverse(ODOM_FROM_SITE), corners).tolist()))
    return Zone(name, "keep_out" if speed is None else "speed", outline, speed)


def fenced(robot, world, *zones, start=ORIGIN, widen_m=0.0, inside="exit"):
    lockstep = start_lockstep(robot, world, start)
    lockstep.navigator.set_zones(Zones(inside=inside, zones=zones))
    lockstep.navigator.set_site_pose(ODOM_FROM_SITE, widen_m)
    return lockstep


def gaps_m(robot, trace, zone, placement=ODOM_FROM_SITE):
    bodies = shapely.polygons([moved((s.x, s.y, s.yaw), robot.shape.footprint_m) for s in trace])
    return shapely.distance(bodies, shapely.Polygon(moved(placement, np.array(zone.outline))))


def teleop(lockstep, wanted, duration_s, overruled=False):
    """Drive by hand under the guard. Returns the poses and speeds, and the last reason."""
    simulation, navigator, sent, trace = lockstep.simulation, lockstep.navigator, None, []
    for _ in range(round(duration_s / 0.05)):
        for frame in lockstep.frames:
            navigator.observe(*frame)
        navigator.step(simulation.t_s, simulation.odometry_pose, simulation.twist, sent=sent)
        guard = navigator.collision_guard()
        guard = guard.zones_only() if overruled else guard
        sent, reason = guard.filter(simulation.odometry_pose, simulation.twist, wanted)
        simulation.command(sent)
        lockstep.frames = simulation.advance(0.05)
        trace.append((*simulation.placement, simulation.speed_mps))
    return np.rec.array(trace, names="x,y,yaw,speed_mps"), reason


def twin_keeps_step(lockstep):
    """Restore a snapshot into a new Navigator, which must then give the same commands."""
    twin, simulation = Navigator(lockstep.navigator.robot), lockstep.simulation
    twin.restore(lockstep.navigator.snapshot())
    for _ in range(20):
        for frame in lockstep.frames:
            twin.observe(*frame)
        command = twin.step(simulation.t_s, simulation.odometry_pose, simulation.twist)
        assert (command.vx, command.vy, command.wz) == lockstep.cycle()[6:9]
    return twin


@pytest.mark.parametrize(("body", "widen_m"), [("small", 0.0), ("rover", 0.4)])
def test_o6_the_route_goes_round_a_glass_wall(body, widen_m):
    robot, glass = make_robot(body), zone("glass", (3, 3.05), (-9, 1.5))
    episode = fenced(robot, World(), glass, widen_m=widen_m).drive((6, 0))
    assert episode.outcome == "arrived"
    assert widen_m + 0.025 < gaps_m(robot, episode.trace, glass).min() < widen_m + 0.6


def test_o6_a_glass_wall_across_the_only_way_is_named_and_can_be_taken_away():
    robot, glass = make_robot(), zone("glass", (3, 3.05), (-1.5, 1.5))
    lockstep = fenced(robot, World(room((-2, 5), (-1, 1))), glass)
    episode = lockstep.drive((4.3, 0), blocked_limit_s=2)
    assert episode.outcome in DECLINED
    assert "keep-out zone 'glass'" in episode.trace[-1].reason
    assert gaps_m(robot, episode.trace, glass).min() > 0.025
    lockstep.navigator.set_zones(None)
    assert lockstep.drive((4.3, 0)).outcome == "arrived"


@pytest.mark.parametrize("overruled", [False, True])
def test_o6_guarded_teleop_stops_short_of_a_zone(overruled):
    robot, glass = make_robot(), zone("glass", (3, 3.05), (-9, 9))
    lockstep = fenced(robot, World(), glass, start=(0, 0, 0.4), widen_m=0.2)
    trace, reason = teleop(lockstep, (1.5, 0, 0), 5, overruled)
    assert trace.speed_mps.max() > 1
    assert 0.225 < gaps_m(robot, trace, glass).min() < 0.35
    assert "keep-out zone 'glass'" in reason


@pytest.mark.parametrize(
    ("body", "yaw"), [("small", 0), ("small", math.pi / 2), ("rover", 0), ("rover", math.pi / 2)]
)
def test_o6_put_inside_by_a_correction_it_leaves_slowly_on_its_own_side(body, yaw):
    robot = make_robot(body)
    front_m = moved((0, 0, yaw), robot.shape.footprint_m)[:, 0].max()
    glass = zone("glass", (front_m + 0.1, front_m + 0.5), (-3, 3))
    lockstep = fenced(robot, World(), glass, start=(0, 0, yaw))
    lockstep.wait(0.3)
    corrected = compose((-0.3, 0.0, 0.0), ODOM_FROM_SITE)
    lockstep.navigator.set_site_pose(corrected)
    assert max(sample.speed_mps for sample in lockstep.wait(0.5)) == 0  # It has no goal.
    episode = lockstep.drive((3, 0))
    assert episode.outcome == "arrived"
    inside = gaps_m(robot, episode.trace, glass, corrected) == 0
    left = int(inside.argmin())
    assert left > 0
    assert not inside[left:].any()
    assert episode.column("speed_mps")[:left].max() < 0.21
    assert episode.column("x")[:left].max() < 0.01
    assert "inside keep-out zone 'glass'" in episode.trace[1].reason


def test_o6_the_way_out_is_never_through_the_glass():
    robot, glass = make_robot(), zone("glass", (0.15, 0.2), (-9, 9))
    lockstep = fenced(robot, World([box((-0.6, -0.42), (-9, 9))]), glass)
    episode = lockstep.drive((3, 0), time_limit_s=3)
    assert episode.column("x").max() < 0.01
    assert episode.trace[-1].state in ("blocked", "holding")
    assert not episode.simulation.mishap


def test_o6_it_leaves_along_a_corridor_whose_walls_are_nearer():
    robot, wet = make_robot(), zone("wet floor", (-1.5, 3), (-0.7, 0.7))
    lockstep = fenced(robot, World(room((-4, 4), (-0.7, 0.7))), wet)
    assert lockstep.drive((-3, 0)).outcome == "arrived"


def test_o6_an_operator_inside_may_only_drive_out():
    robot, glass = make_robot(), zone("glass", (0.15, 0.6), (-9, 9))
    lockstep = fenced(robot, World(), glass)
    trace, reason = teleop(lockstep, (0.5, 0, 0), 1)
    assert trace.speed_mps.max() == 0
    assert "inside keep-out zone 'glass'" in reason
    trace, _ = teleop(lockstep, (-0.5, 0, 0), 3)
    assert gaps_m(robot, trace, glass)[-1] > 0


def test_o6_it_holds_inside_if_the_site_says_so():
    lockstep = fenced(make_robot(), World(), zone("pit", (0.15, 2), (-1, 1)), inside="hold")
    episode = lockstep.drive((-3, 0), time_limit_s=1)
    assert {sample.state for sample in episode.trace} == {"holding"}
    assert "'pit'" in episode.trace[-1].reason
    assert teleop(lockstep, (-0.5, 0, 0), 0.5)[0].speed_mps.max() == 0


def test_a_zone_that_widens_over_the_robot_lets_it_drive_clear_and_no_nearer():
    robot, pit = make_robot(), zone("pit", (-2, 2), (0.4, 2))
    episode = fenced(robot, World(), pit, widen_m=0.6, inside="hold").drive((3, 2))
    gaps = gaps_m(robot, episode.trace, pit)
    assert episode.outcome == "arrived"
    assert gaps.min() > gaps[0] - 0.02


def test_the_whole_body_is_down_to_a_zones_speed_before_it_enters():
    robot, lobby = make_robot(), zone("lobby", (4, 5), (-2, 2), speed=0.4)
    episode = fenced(robot, CORRIDOR, lobby, widen_m=0.1).drive((8.3, 0))
    driven, _ = teleop(fenced(robot, CORRIDOR, lobby, widen_m=0.1), (1.5, 0, 0), 11)
    assert episode.outcome == "arrived"
    for trace in (episode.trace, driven):
        inside = gaps_m(robot, trace, lobby) <= 0.1
        speeds = np.array([sample.speed_mps for sample in trace])
        assert 0.35 < speeds[inside].max() < 0.405
        assert min(speeds[: inside.argmax()].max(), speeds[inside.argmax() :].max()) > 1.0
    assert any("speed zone 'lobby': 0.40 m/s" in sample.reason for sample in episode.trace)


def test_the_route_goes_round_a_slow_zone_when_that_is_quicker():
    robot, lobby = make_robot(), zone("lobby", (2, 6), (-1, 1), speed=0.2)
    episode = fenced(robot, World(), lobby).drive((8, 0))
    assert episode.outcome == "arrived"
    assert episode.duration_s < 20  # Straight through would take 25 s.


def test_zones_outlast_a_new_body_a_snapshot_and_a_reset():
    robot, glass = make_robot(), zone("glass", (1.5, 1.55), (-9, 9))
    lockstep = fenced(robot, World(), glass)
    navigator = lockstep.navigator
    navigator.set_robot(make_robot(forward=1.0))
    lockstep.drive((3, 0), time_limit_s=1)
    twin_keeps_step(lockstep)
    assert 0.025 < gaps_m(robot, lockstep.wait(3), glass).min() < 1

    navigator.reset()
    episode = lockstep.drive((-3, 0), time_limit_s=1)
    assert episode.trace[-1][-2:] == ("holding", "the zones have no place, for want of a site fix")
    navigator.set_site_pose(ODOM_FROM_SITE)
    assert lockstep.drive((-1, 0)).outcome == "arrived"


def test_bad_zones_or_a_bad_pose_change_nothing():
    lockstep = fenced(make_robot(), World(), zone("pit", (-1, 1), (-1, 1)), inside="hold")
    navigator = lockstep.navigator
    with pytest.raises(InputError, match=r"zones\[0\]\.speed"):
        navigator.set_zones(Zones(zones=(zone("slow", (0, 1), (0, 1), speed=math.nan),)))
    for pose, widen_m in (((0, math.nan, 0), 0), (np.eye(4), 0), ((9, 9, 0), -1)):
        with pytest.raises(InputError, match=r"odom_from_site|widen_m"):
            navigator.set_site_pose(pose, widen_m)
    assert "'pit'" in lockstep.drive((3, 0), time_limit_s=0.2).trace[-1].reason


def test_painted_distances_agree_with_shapely():
    rng = np.random.default_rng(0)
    cells = shapely.points(np.moveaxis(np.indices((40, 50)), 0, -1))
    for size in (10, 30, 30, 30, 3000):
        angles = np.sort(rng.uniform(0, math.tau, 9))
        corners = (rng.uniform(0.1, 1, 9) * size * [np.cos(angles), np.sin(angles)]).T + 20
        levels = np.full(cells.shape, 255, np.uint8)
        lower_round(levels, np.ascontiguousarray(corners), 1.5, 20.0)
        expected = ((shapely.distance(shapely.Polygon(corners), cells) - 1.5) * 20).clip(0, 255)
        assert np.abs(levels - expected).max() < 0.6
