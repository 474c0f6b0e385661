"""What a heartbeat says of a robot's work and place, and what it learns of the others'."""

import time

import msgspec
import pytest

from fleet.common import Running, preset, wait_for
from fleetfoot.fleet import messages as m
from fleetfoot.fleet.health import health_of
from fleetfoot.fleet.link import FleetLink
from fleetfoot.fleet.neighbours import MAX_NEIGHBOURS, Neighbourhood
from fleetfoot.link.status import DescriptorStatus, GoalStatus, MissionStatus, SiteStatus, Status

GO2 = preset("go2")


def status(**fields):
    held = DescriptorStatus(handle=GO2.handle)
    return Status(
        robot="a", mode="idle", armed=True, stopped=False, reason="r", descriptor=held, **fields
    )


def at(x_m, y_m, site=""):
    return m.Place(site=site, pose=(x_m, y_m, 0.0))


def test_neighbours_are_the_recent_robots_within_reach_on_the_same_map():
    ground = Neighbourhood()
    ground.meet("silent", at(0, 0), 0.0)
    places = {"far": at(13, 0), "across": at(-5, -5), "near": at(1, 0), "upstairs": at(0, 0, "b")}
    for robot, place in {**places, "moved": at(0, 1), "lost": at(0, 2)}.items():
        ground.meet(robot, place, 3.0)
    ground.meet("moved", at(0, 50), 3.0)
    assert ground.meet("lost", None, 3.0) == ()
    for _ in range(2):
        near = ground.meet("me", at(0.5, 0.5), 3.5)
        assert [(n.robot, n.place.age_s) for n in near] == [("near", 0.5), ("across", 0.5)]


def test_a_crowd_is_cut_to_the_nearest():
    ground = Neighbourhood()
    for index in range(20, 0, -1):
        ground.meet(f"r{index}", at(index / 2, 0), 0.0)
    near = ground.meet("me", at(0, 0), 0.0)
    assert [other.robot for other in near] == [f"r{i + 1}" for i in range(MAX_NEIGHBOURS)]


@pytest.mark.parametrize(("state", "source"), [("uncertain", "scans"), ("fixed", "mapping")])
def test_a_pose_that_others_cannot_use_is_not_shared(state, source):
    site = SiteStatus(state=state, source=source, pose=(1.0, 2.0, 0.0))
    assert health_of(status(site=site)).place is None


@pytest.mark.parametrize(
    ("mission", "goal", "expected"),
    [
        ("dwelling", "arrived", ("night, stop 2 of 5", "dwelling")),
        ("paused", "driving", ("goal 3.0 m away", "driving")),
        ("paused", "arrived", ("night, stop 2 of 5", "paused")),
        ("finished", "unreachable", ("goal 3.0 m away", "unreachable")),
    ],
)
def test_the_task_is_whichever_is_in_hand(mission, goal, expected):
    run = MissionStatus(name="night", state=mission, lap=1, laps=1, stop=1, stop_name="", stops=5)
    aim = GoalStatus(x_m=3, y_m=0, distance_m=3.0, state=goal)
    health = health_of(status(mission=run, goal=aim))
    assert (health.task, health.task_state) == expected


def test_a_released_robots_heartbeat_is_still_read():
    sent = {"handle": GO2.handle, "mode": "idle", "reason": "", "stale": "", "battery": 0.5}
    assert msgspec.convert(sent, m.Health) == m.Health(handle=GO2.handle, mode="idle", battery=0.5)


def test_two_robots_learn_each_others_places_through_a_server(tmp_path):
    with Running() as server:
        links = {}
        for name in ("a", "b"):
            (tmp_path / name).mkdir()
            links[name] = FleetLink(server.key(name), tmp_path / name, GO2)
        threads = [link.start() for link in links.values()]

        def heard():
            for x_m, link in enumerate(links.values()):
                link.report(status(site=SiteStatus(state="fixed", pose=(float(x_m), 2.0, 0.5))))
            return links["a"].neighbours(time.monotonic())

        try:
            (other,) = wait_for(heard)
        finally:
            for link, thread in zip(links.values(), threads, strict=True):
                link.close()
                thread.join()
    assert (other.robot, other.place.pose) == ("b", (1.0, 2.0, 0.5))
    assert 0.3 < other.place.radius_m < 0.6
    assert links["a"].neighbours(time.monotonic() + 3.1) == []
