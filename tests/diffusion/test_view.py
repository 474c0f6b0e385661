"""Depth frames, as the networks are shown them."""

import math

import numpy as np
import pytest

from diffusion.common import camera_robot
from fleetfoot.errors import InputError
from fleetfoot.planning.diffusion.glances import Glances
from fleetfoot_models.diffusion import layout
from fleetfoot_tools.sim.colour import Painter
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import World, box, pit, ramp

WALL = World([box((2.0, 2.2), (-0.3, 0.7))])


def look(glances, robot, world, placement=(0, 0, 0), painter=None):
    (frame,) = Simulation(robot, world, placement).advance(0.0)
    colour = painter and painter.render(robot.mounts[0], frame.data, frame.pose)
    glances.add(frame.sensor, frame.data, frame.pose, None, colour)
    return glances


def places(glances, kind, pose=(0.0, 0.0, 0.0)):
    cells = np.argwhere(glances.view(pose)[layout.NEAR] == kind)
    return (cells + 0.5 - layout.SIDE / 2) * layout.NEAR_CELL_M


@pytest.mark.parametrize("rpy_deg", [(0, 0, 0), (0, 30, 0), (180, 15, 0), (90, 10, 0), (0, 15, 10)])
def test_a_wall_is_where_it_stands_however_the_camera_is_mounted(rpy_deg):
    robot = camera_robot(rpy_deg=rpy_deg)
    found = places(look(Glances(robot), robot, WALL), layout.OBSTACLE)
    assert found[:, 0] == pytest.approx(2.0, abs=0.09)
    assert (found[:, 1].min(), found[:, 1].max()) == pytest.approx((-0.3, 0.7), abs=0.09)


def test_what_has_left_the_cameras_view_is_still_shown_far_from_the_origin():
    robot, far_m = camera_robot(), 5000.0
    world = World([box((far_m + 2.0, far_m + 2.2), (-1, 1))])
    glances = look(Glances(robot), robot, world, (far_m, 0, 0))
    look(glances, robot, world, (far_m, 0, math.pi))
    found = places(glances, layout.OBSTACLE, (far_m, 0.0, math.pi / 2))
    assert len(found) > 20
    assert found[:, 1] == pytest.approx(-2.0, abs=0.09)


def test_what_is_seen_to_have_gone_is_forgotten():
    robot = camera_robot()
    glances = look(
        Glances(robot), robot, World([box((1.5, 1.8), (-0.3, 0.3)), box((4, 5), (-5, 5))])
    )
    assert len(places(glances, layout.OBSTACLE))
    assert not len(places(look(glances, robot, World([box((4, 5), (-5, 5))])), layout.OBSTACLE))


def test_a_drop_is_marked_and_a_ramp_or_a_high_beam_is_not():
    robot = camera_robot()
    dock = places(look(Glances(robot), robot, World([pit((1.2, 9), (-4, 4), 0.7)])), layout.DROP)
    assert dock[:, 0].min() == pytest.approx(1.2, abs=0.15)
    passable = World([ramp((1, 5), (-3, 3), (0, 0.7)), box((1.5, 1.6), (-2, 2), 1.2, bottom=0.8)])
    assert not len(places(look(Glances(robot), robot, passable), layout.OBSTACLE))


def test_colour_changes_only_its_own_plane():
    robot = camera_robot()
    painted, plain = (
        look(Glances(robot), robot, WALL, painter=painter).view((0.0, 0.0, 0.0))
        for painter in (Painter(np.random.default_rng(0)), None)
    )
    assert np.array_equal(painted[: layout.COLOUR], plain[: layout.COLOUR])
    assert np.array_equal(painted[layout.COLOUR] > 0, painted[layout.NEAR] > 0)
    assert not plain[layout.COLOUR].any()


@pytest.mark.parametrize("colour", [np.zeros((4, 4), np.uint8), np.zeros((4, 4, 3)), "red"])
def test_colour_of_another_form_is_refused(colour):
    with pytest.raises(InputError, match="colour must be"):
        Glances(camera_robot()).add("front", np.ones((4, 4)), np.eye(4), None, colour)
