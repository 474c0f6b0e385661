import math

import pytest

from fleetfoot.runtime.waypoints import checked_path, joined


def visited(waypoints):
    spots = []
    while (goal := waypoints.next) is not None:
        spots.append(goal)
        waypoints.advance(spots[-1])
    return spots


def test_a_dense_path_becomes_its_corners_and_a_goal_every_two_metres():
    path = [(i / 20, 0.0) for i in range(80)] + [(4.0, i / 20) for i in range(61)]
    assert visited(joined(path, (0.0, 0.0))) == [(2, 0), (4, 0), (4, 1.5)]


def test_a_loop_is_driven_although_it_ends_where_the_robot_stands():
    square = [(0.3, 0.0), (2.0, 0.0), (2.0, 2.0), (0.0, 2.0), (0.0, 0.0)]
    assert visited(joined(square, (0.0, 0.0))) == square[1:-1]


def test_a_path_is_joined_where_the_robot_is():
    assert min(visited(joined([(0.0, 0.0), (10.0, 0.0)], (5.0, 0.0))))[0] > 5


@pytest.mark.parametrize("path", [[], [(1.0, 1.0)], [(0.1, 0.0), (0.1, 0.0)]])
def test_a_goal_has_no_waypoints(path):
    assert joined(path, (0.0, 0.0)).next is None


@pytest.mark.parametrize(
    ("x", "state", "next_x"), [(0, "blocked", 2), (1, "blocked", 4), (0, "unreachable", 4)]
)
def test_only_an_occupied_waypoint_is_skipped(x, state, next_x):
    waypoints = joined([(0.0, 0.0), (8.0, 0.0)], (0.0, 0.0))
    waypoints.advance((x, 0.0), state)
    assert waypoints.next[0] == next_x


@pytest.mark.parametrize("far", [math.nan, math.inf, 1e7, 2e4])
def test_an_absurd_path_is_refused(far):
    with pytest.raises(ValueError, match="a path"):
        checked_path([(0.0, 0.0), (far, 0.0)])
