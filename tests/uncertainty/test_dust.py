"""The simulator's dust, and what reaches the map through it."""

import numpy as np
import pytest
import shapely

from fleetfoot import Navigator, load_robot
from fleetfoot.mapping.cells import Cell
from fleetfoot_tools.sim.air import Air, Plume, extinction_per_m
from fleetfoot_tools.sim.episode import start_lockstep
from fleetfoot_tools.sim.faults import REALISTIC
from fleetfoot_tools.sim.sensors import Optics
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import World, box, cylinder, pit, room
from scenarios.common import count, furthest_x, make_robot

HALL = room((-2, 9), (-2.5, 2.5))


def returns_from_wall(air, albedo=0.5):
    """The shares of a narrow fan of beams that come back from a wall 5 m off, and from the air."""
    fan = {"horizontal_fov_deg": (-8, 8), "vertical_fov_deg": (0, 8), "resolution": (200, 100)}
    wall = box((5, 6), (-3, 3))._replace(albedo=albedo)
    optics = {"lidar": Optics(intensity=True)}
    simulation = Simulation(make_robot(sensor=fan), World([wall]), optics=optics)
    simulation.air = air
    x_m, _, _, intensity = simulation.advance(0.0)[0].data.T
    return (x_m > 4.9).mean(), (x_m < 4.9).mean(), intensity[x_m > 4.9].mean()


def test_opacity_is_the_share_lost_from_five_metres():
    landed, echoed, intensity = returns_from_wall(Air(opacity=0.62))
    assert landed == pytest.approx(0.38, abs=0.02)
    assert 0.05 < echoed < 0.12
    assert intensity == pytest.approx(0.5 * 0.38, abs=0.01)
    assert returns_from_wall(Air(opacity=0.62), albedo=0.125)[0] == pytest.approx(0.38**2, abs=0.02)
    assert returns_from_wall(Air(), albedo=0.02)[:2] == (1, 0)


def test_a_plume_dims_by_the_length_of_beam_inside_it():
    plume = Plume(2.5, 0.0, 1.25, 2 * extinction_per_m(0.62))
    assert returns_from_wall(Air(plumes=(plume,)))[0] == pytest.approx(0.38, abs=0.02)


def test_dropout_takes_one_sector():
    simulation = Simulation(make_robot(), World(HALL, 2.4))
    simulation.air = Air(dropout=0.3)
    silent = np.isnan(simulation.advance(0.0)[0].data[:, 0]).reshape(32, 360).all(axis=0)
    assert silent.mean() == pytest.approx(0.3, abs=0.01)
    assert np.count_nonzero(silent != np.roll(silent, 1)) == 2


@pytest.mark.parametrize("name", ["go2", "g1", "anymal_c", "jackal"])
@pytest.mark.parametrize("walls", [(), (box((-3, 9), (0.45, 1)), box((-3, 9), (-1, -0.45)))])
def test_open_sky_and_a_narrow_corridor_are_clear_air(name, walls):
    lockstep = start_lockstep(load_robot(name), World(walls), faults=REALISTIC)
    lockstep.navigator.set_goal(6, 0)
    for _ in range(40):
        lockstep.cycle()
        assert lockstep.navigator.caution.report(0.03) == (0, 0, 0.03, None)


@pytest.mark.parametrize("name", ["rover", "jackal", "go2"])
def test_echoes_make_no_walls_and_a_thin_pole_is_kept(name):
    world = World([*HALL, cylinder(1.6, 0.3, 0.02, 1.5)], 2.4)
    lockstep = start_lockstep(load_robot(name), world, air=Air(opacity=0.8, backscatter=0.6))
    lockstep.wait(3.0)
    points = shapely.points(lockstep.navigator.map.obstacles_m)
    from_pole_m = shapely.distance(points, shapely.Point(1.6, 0.3))
    in_the_air = shapely.within(points, shapely.box(-1.8, -2.3, 8.8, 2.3)) & (from_pole_m > 0.12)
    assert from_pole_m.min() < 0.06
    assert in_the_air.sum() <= 1


def test_echoes_do_not_pave_a_shaft():
    robot, world = make_robot(), World([*HALL, pit((1.5, 3.5), (-2.5, 2.5))], 2.4)
    lockstep = start_lockstep(robot, world, air=Air(opacity=0.8, backscatter=0.8))
    episode = lockstep.drive((6, 0), time_limit_s=12)
    view = lockstep.navigator.map
    assert count(view, [Cell.GROUND, Cell.ASSUMED], (1.7, 3.3), (-2, 2)) <= 8
    assert 0.4 < furthest_x(robot, episode).max() < 1.4


def test_a_plume_ahead_is_not_taken_for_a_hole_or_a_wall():
    air = Air(plumes=(Plume(4.5, 0.0, 2.6, 0.4),))
    episode = start_lockstep(make_robot(), World(HALL, 2.4), air=air).drive((8, 0), time_limit_s=25)
    assert episode.outcome == "arrived", episode


@pytest.mark.parametrize("planner", ["mppi", "rays"])
def test_a_snapshot_in_dust_is_exact(planner):
    lockstep = start_lockstep(make_robot(), World(HALL), planner=planner, air=Air(opacity=0.7))
    lockstep.navigator.set_goal(7, 0)
    lockstep.wait(2.0)
    twin, simulation = Navigator(make_robot(), planner), lockstep.simulation
    twin.restore(lockstep.navigator.snapshot())
    for _ in range(30):
        for frame in lockstep.frames:
            twin.observe(*frame)
        theirs = twin.step(simulation.t_s, simulation.odometry_pose, simulation.twist)
        ours = lockstep.cycle()
        assert (ours.vx, ours.wz, ours.reason) == (theirs.vx, theirs.wz, theirs.reason)
    assert theirs.doubt.stratum >= 2
    other = Navigator(load_robot("rover"), planner)
    other.restore(twin.snapshot())
    assert other.map.obstacles_m.shape == twin.map.obstacles_m.shape
