"""Chromium, the console and a real agent with a simulated robot."""

import math

import pytest

from console.common import (
    centre_of,
    console,
    hold,
    lose_focus,
    press,
    regain_focus,
    until,
    use,
)
from fleetfoot.files import toml_table
from fleetfoot.missions.mission import parse_mission
from fleetfoot.zones import parse_zones
from fleetfoot_tools.bench.rig import Rig
from fleetfoot_tools.console import presence
from fleetfoot_tools.console.roster import Roster
from fleetfoot_tools.sim.world import World, box, room

PX_PER_M = 55
COLOUR_AT = """([x, y]) => {
  const [canvas, box] = [document.getElementById("map"), map.getBoundingClientRect()];
  return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data];
}"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    world = World([*room((-30, 30), (-3, 4)), box((3, 4.5), (0.5, 2))])
    options = {"max_speed": 0.8, "settings": {"samples": 512}, "recorder": {"enabled": False}}
    with Rig(tmp_path_factory.mktemp("console"), "rover", world, **options) as rig:
        yield rig


@pytest.fixture
def page(rig, open_page, monkeypatch):
    # So that a slow browser cannot be what brakes the robot.
    monkeypatch.setattr(presence, "ATTENTION_S", 1000.0)
    monkeypatch.setattr(presence, "PATIENCE_S", 1000.0)
    with console(Roster.of([rig.target])) as url:
        page = open_page(url)
        arm(rig, page)
        yield page
    rig.client.disarm()
    rest(rig)


def arm(rig, page):
    def act():
        press(page, "#clear-stop")
        press(page, "#arm")

    until(lambda: rig.client.status().armed, act, again_s=0.3)


def rest(rig):
    until(lambda: not rig.in_motion() and max(map(abs, rig.client.status().measured)) < 0.02)


def pixel(page, east_m, north_m):
    """The map follows the robot, so this is measured from it."""
    x, y = centre_of(page.locator("#map"))
    return x + east_m * PX_PER_M, y - north_m * PX_PER_M


def drag(page, start_m, end_m):
    page.mouse.move(*pixel(page, *start_m))
    page.mouse.down()
    page.mouse.move(*pixel(page, *end_m))
    page.mouse.up()


def keep_going(rig, page):
    """A starved machine may disarm the robot or pause its work."""
    arm(rig, page)
    press(page, "#resume")


def set_off(rig, page, how):
    def act():
        arm(rig, page)
        if how == "teleop":
            hold(page, "w")
        else:
            use(page, "goal")
            page.mouse.click(*pixel(page, 5.0, 0.0))

    until(lambda: rig.client.status().mode == how and rig.in_motion(), act)


def test_an_operator_sends_a_goal_sees_it_reached_drives_and_stops(rig, page):
    white, clear = [255] * 4, [0] * 4
    until(lambda: page.evaluate(COLOUR_AT, pixel(page, 3.7, -1.2)) == white)
    assert page.evaluate(COLOUR_AT, pixel(page, 3.7, 1.2)) == clear  # Inside the box.

    def send():
        use(page, "goal")
        drag(page, (1.5, -1.0), (2.5, -1.0))

    goal = until(lambda: rig.client.status().goal, send)
    assert (goal.x_m, goal.y_m, goal.yaw_rad) == pytest.approx((1.5, -1.0, 0.0), abs=0.05)
    until(lambda: page.inner_text("#state") == "Arrived", lambda: keep_going(rig, page))
    assert math.dist(rig.simulation.placement[:2], (1.5, -1.0)) < 0.25

    until(lambda: rig.simulation.placement[0] > 2.0, lambda: set_off(rig, page, "teleop"))
    page.click("#stop")
    page.locator("#state").get_by_text("Stopped").wait_for()
    rest(rig)
    status = rig.client.status()
    assert (status.stopped, status.armed, rig.simulation.mishap) == (True, False, None)


@pytest.mark.parametrize("how", ["teleop", "autonomy"])
@pytest.mark.parametrize("leave", [lose_focus, lambda page: page.close()], ids=["blur", "close"])
def test_a_closed_tab_or_lost_focus_brakes_the_robot(rig, page, how, leave):
    set_off(rig, page, how)
    leave(page)
    rest(rig)
    until(lambda: rig.client.status().owner is None)
    if how == "autonomy":
        assert rig.client.status().goal.state == "paused"
    if not page.is_closed():
        regain_focus(page)
        page.keyboard.down("w")
        page.mouse.click(*pixel(page, 2.0, 0.0))
        page.wait_for_timeout(500)
        assert (rig.client.status().owner, rig.in_motion()) == (None, False)


def test_an_operator_locates_the_robot_draws_a_zone_and_a_round_and_runs_it(rig, page):
    def site_pose():
        return rig.client.status().site.pose

    def type_pose():
        use(page, "locate")
        page.fill("#seed-x", "10")
        press(page, "#seed-set")

    def drag_pose():
        use(page, "locate")
        drag(page, (0.0, 2.0), (0.0, 3.0))

    until(site_pose, type_pose)
    page.get_by_text("10.00, 0.00 m").wait_for()
    until(lambda: site_pose()[1] > 1, drag_pose)
    assert site_pose() == pytest.approx((10.0, 2.0, math.pi / 2), abs=0.05)
    page.get_by_text("10.00, 2.00 m, 90°").wait_for()

    page.click("#tab-zones")
    page.click("#zone-keep-out")
    page.fill("#zones input", "<i>glass")
    for corner in ((-3, 2), (-2, 3), (-2, 2), (-3, 3)):
        page.mouse.click(*pixel(page, *corner))
    refusal = page.get_by_text("no edges cross").last
    until(refusal.is_visible, lambda: press(page, "#zones-save"))
    assert rig.client.zones() is None
    drag(page, (-2, 3), (-2, 1))
    text = until(rig.client.zones, lambda: press(page, "#zones-save"))
    (zone,) = parse_zones(toml_table(text.encode(), "zones")).zones
    assert (zone.name, zone.kind) == ("<i>glass", "keep_out")
    assert sum(zone.outline, ()) == pytest.approx((7, 4, 8, 3, 8, 4, 7, 5), abs=0.05)

    page.click("#tab-rounds")
    page.fill("#round-name", "night")
    page.click("#round-draw")
    page.locator("#round-editor").wait_for()
    page.mouse.click(*pixel(page, 0.0, 0.8))
    drag(page, (0.0, 1.6), (0.0, 2.6))
    page.locator("#stops li").nth(1).wait_for()
    page.locator("#stops [aria-label=Name]").first.fill("pump")
    until(rig.client.missions, lambda: press(page, "#round-save"))
    pump, last = parse_mission(rig.client.mission("night").encode(), "night").stops
    assert (pump.name, pump.heading_deg, last.heading_deg) == ("pump", None, 90)
    assert last.position == pytest.approx((10.0, 3.6), abs=0.05)

    def run():
        arm(rig, page)
        press(page, "#run-resume" if rig.client.status().mission else "#rounds .primary")

    until(page.locator("#reports").get_by_text("2 of 2").is_visible, run, again_s=0.5)


def test_a_round_is_taught_by_driving_then_edited_paused_resumed_and_ended(rig, page):
    def status():
        return rig.client.status()

    def teach():
        page.fill("#round-name", "taught")
        press(page, "#round-teach")

    page.click("#tab-rounds")
    until(lambda: status().teaching, teach)
    until(lambda: status().teaching.stops, lambda: press(page, "#mark"))
    until(lambda: status().teaching.distance_m > 0.8, lambda: set_off(rig, page, "teleop"))
    page.keyboard.up("w")
    rest(rig)
    until(lambda: len(status().teaching.stops) > 1, lambda: press(page, "#mark"))
    until(lambda: "taught" in rig.client.missions(), lambda: press(page, "#teaching-save"))

    page.click("#rounds li:has-text('taught') >> text=Edit")
    page.get_by_label("Laps").fill("0")
    until(lambda: "laps = 0" in rig.client.mission("taught"), lambda: press(page, "#round-save"))

    def run():
        arm(rig, page)
        press(page, "#rounds li:has-text('taught') .primary")

    until(lambda: (mission := status().mission) and mission.name == "taught", run, again_s=0.5)
    for button, reached in (
        ("#run-pause", lambda run: run.state == "paused"),
        ("#resume", lambda run: run.under_way),
        ("#run-abort", lambda run: run.state == "aborted"),
    ):

        def act(button=button):
            arm(rig, page)
            press(page, button)

        until(lambda reached=reached: reached(status().mission), act, again_s=0.6)
