"""What joins missions to the planner and the link, on injected time."""

import math
from dataclasses import replace

import pytest

from fleetfoot.client import RefusedError
from fleetfoot.link import messages as m
from fleetfoot.link.arbiter import Arbiter
from fleetfoot.link.codec import encode
from fleetfoot.missions.aiming import Target
from fleetfoot.runtime.goals import Goals
from fleetfoot.runtime.site_records import SetSitePose
from fleetfoot.runtime.siting import Siting
from fleetfoot.site.fix import Fix
from fleetfoot.site.planar import ORIGIN, apart, compose
from fleetfoot.zones import Zone, Zones
from fleetfoot_tools.operate.gamepad import BUTTON, EVENT, INITIAL, Gamepad
from link.standin import Notebook
from missions.bodies import fixed


def request(body, now_s, session="a"):
    sequence = round(now_s * 1000)
    return m.Request(
        robot="r", session=session, sequence=sequence, epoch="e", heard_s=now_s, body=body
    )


@pytest.mark.parametrize(
    ("body", "needs_lease"),
    [
        *(
            (body, True)
            for kind in ("zones", "map")
            for body in (m.SaveFile(kind), m.DeleteFile(kind))
        ),
        *((body, True) for body in (m.SetSitePose(0, 0, 0), m.Teach("a"), m.EndTeaching())),
        *((body, True) for body in (m.RunMission("a"), m.ResumeMission(), m.AbortMission())),
        *((body, False) for body in (m.Pause(), m.Correct(0, 0, 0), m.MarkStop())),
        (m.SaveFile("mission", "a"), False),
    ],
)
def test_o3_only_the_owner_changes_the_site_or_sets_a_mission_going(body, needs_lease):
    arbiter = Arbiter(Notebook(), "e")
    arbiter.command("alice", request(m.Acquire(), 1.0), 1.0)
    if needs_lease:
        with pytest.raises(RefusedError, match="alice has control"):
            arbiter.command("bob", request(body, 1.1), 1.1)
    arbiter.command("alice" if needs_lease else "bob", request(body, 1.2), 1.2)
    assert arbiter.status().owner == "alice"


@pytest.mark.parametrize(("body", "owner"), [(m.SaveFile("map"), "alice"), (m.GetView(), None)])
def test_only_a_slow_save_keeps_the_lease_alive(body, owner):
    arbiter = Arbiter(Notebook(), "e")
    arbiter.command("alice", request(m.Acquire(), 1.0), 1.0)
    with arbiter.answering("alice", request(body, 1.0)):
        for now_s in range(1, 9):
            arbiter.tick(now_s)
    assert arbiter.status().owner == owner
    arbiter.tick(10)
    assert arbiter.status().owner is None


def test_a_goal_in_the_odometry_frame_is_sent_as_a_released_robot_knows_it():
    assert b"frame" not in encode(m.Goto(1.0, 2.0))


def test_s6_zones_are_always_widened_by_the_uncertainty_and_unplaced_without_a_fix():
    siting = Siting("rover")
    assert siting.standing(fixed(ORIGIN)) == ()
    siting.set_zones(Zones(zones=(Zone("pit", "keep_out", ((0, 0), (1, 0), (1, 1))),)))
    given = []
    for i in range(500):
        fix = replace(fixed((5, 0, 0), (0.001 * i, 0, 0)), uncertainty_m=0.001 * i)
        _, told = siting.standing(fix)
        off_m = apart(compose(told.odom_from_site, fix.pose), (5, 0, 0))[0]
        assert fix.uncertainty_m + off_m <= told.widen_m + 1e-9 < fix.uncertainty_m + 0.05
        given.append(told)
    assert len(set(given)) < 100
    assert siting.standing(replace(fix, state="uncertain"))[1] == SetSitePose(None)


def test_peers_reach_the_planner_in_its_own_frame_and_go_with_the_fix():
    siting, fix = Siting("rover"), fixed(ORIGIN, (10, 0, math.pi / 2))
    siting.set_peers([("dog", 10.0, 2.0, 0.0, 0.4)], fix)
    (told,) = siting.standing(fix)
    assert told.peers[0][1:] == pytest.approx((2, 0, -math.pi / 2, 0.4))
    siting.set_peers([("dog", 10.0, 2.0, 0.0, 0.4)], Fix())
    assert siting.standing(Fix())[0].peers == ()


def test_a_correction_moves_the_goal_and_a_hold_gives_it_again_where_it_now_is():
    goals = Goals()
    goals.set_on_site(Target(1.0, 0.0, None, 0.15), fixed(ORIGIN))
    goals.order(True, fixed(ORIGIN))
    first, shifted = goals.ordered, fixed(ORIGIN, (0.2, 0, 0))
    goals.order(True, shifted)
    assert (goals.ordered is first, goals.moved.x) == (True, pytest.approx(0.8))
    goals.order(True, Fix())
    assert goals.ordered is None
    goals.order(True, shifted)
    assert (goals.ordered.x, goals.moved) == (pytest.approx(0.8), None)


def test_a_pad_marks_and_finishes_but_not_with_a_button_found_down():
    pad = Gamepad(4, 5, 1)
    pad.feed(EVENT.pack(0, 1, BUTTON | INITIAL, 7) + EVENT.pack(0, 1, BUTTON, 0), 0.0)
    assert (pad.wants_mark, pad.wants_to_finish) == (True, False)
    pad.feed(EVENT.pack(0, 1, BUTTON, 7), 0.0)
    assert pad.wants_to_finish
