"""The console between a scripted page and real links to stand-in robots."""

import asyncio
import contextlib
import itertools
import time
from urllib.parse import urlsplit

import aiohttp
import pytest

from console.common import PATIENCE_S, ROUND, console, roster_of, until
from fleet.common import Running, heartbeat, table
from fleetfoot.client import Target
from fleetfoot.link import messages as m
from fleetfoot.link.status import SiteStatus
from fleetfoot_tools.console import orders, presence
from fleetfoot_tools.console.roster import Roster

LONG_S = 1000.0


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """Nothing is late here unless a test backdates it."""
    monkeypatch.setattr(presence, "ATTENTION_S", LONG_S)
    monkeypatch.setattr(presence, "PATIENCE_S", 3 * LONG_S)
    monkeypatch.setattr(orders.Order, "limit_s", 4 * LONG_S)
    monkeypatch.setattr(orders.Teleop, "limit_s", LONG_S)


class Page:
    def __init__(self, socket):
        self.socket, self.ids = socket, itertools.count(1)
        self.lost, self.unconfirmed = {}, {}

    async def alive(self, focused=True, age_s=0.0):
        heard_s = time.monotonic() - age_s
        await self.socket.send_json({"type": "alive", "heard_s": heard_s, "focused": focused})

    async def ask(self, kind, **fields):
        await self.socket.send_json({"type": kind, "id": (number := next(self.ids)), **fields})
        return await self.hear(lambda message: message.get("id") == number)

    async def order(self, kind, age_s=0.0, **fields):
        """The refusal's code, or None."""
        heard_s = time.monotonic() - age_s
        self.reply = await self.ask(kind, robot="rover", heard_s=heard_s, **fields)
        return self.reply.get("code")

    async def hear(self, wanted):
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            message = await self.socket.receive_json(timeout=PATIENCE_S)
            self.lost |= message.get("lost", {})
            if message.get("unconfirmed") is not None:
                self.unconfirmed = message["unconfirmed"]
            if wanted(message):
                return message
        raise AssertionError("it never came")


@contextlib.asynccontextmanager
async def page_on(roster):
    with console(roster) as url:
        origin = f"http://{urlsplit(url).netloc}"
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(url + "control", origin=origin) as socket,
        ):
            await (page := Page(socket)).alive()
            yield page


@pytest.fixture
async def page(robot):
    async with page_on(roster_of(robot)) as page:
        yield page


async def test_orders_take_the_lease_and_a_closed_page_gives_it_up(robot, page):
    assert await page.order("act", verb="arm") is None
    assert await page.order("goto", point=[1, 2], yaw_rad=0.5, frame="site") is None
    assert robot.agent.orders == [m.Arm(), m.Goto(1, 2, 0.5, frame="site")]
    assert robot.agent.handovers == [("acquired", "alice")]
    await page.socket.close()
    await asyncio.to_thread(until, lambda: ("released", "alice") in robot.agent.handovers)


async def test_o2_twists_that_were_held_up_are_dropped_but_letting_go_is_not(robot, page):
    assert await page.order("teleop", twist=[0, 0, 0]) is None
    assert robot.agent.handovers == []
    await page.order("act", verb="arm")
    for age_s in (2 * LONG_S, -LONG_S):
        assert await page.order("teleop", age_s, twist=[0.8, 0, 0]) == "late"
    assert await page.order("goto", 5 * LONG_S, point=[1, 0]) == "late"
    assert robot.agent.orders == [m.Arm()]
    await page.order("teleop", 2 * LONG_S, twist=[0, 0, 0])
    await asyncio.to_thread(until, lambda: robot.agent.orders[1:] == [m.Teleop(0, 0, 0)])


@pytest.mark.parametrize(
    ("mission", "kept_through", "lapse", "why"),
    [
        (None, {}, {"focused": False}, "the page lost the focus"),
        (None, {}, {"age_s": 2 * LONG_S}, "the page stalled"),
        (ROUND, {"focused": False, "age_s": 2 * LONG_S}, {"age_s": 4 * LONG_S}, "the page stalled"),
    ],
)
async def test_control_lasts_only_while_the_page_is_attended(
    robot, page, mission, kept_through, lapse, why
):
    robot.agent.set(mode="autonomy", mission=mission)
    await page.order("act", verb="resume")
    await page.alive(**kept_through)
    assert await page.order("act", verb="resume") is None
    assert robot.agent.handovers == [("acquired", "alice")]
    await page.alive(**lapse)
    await page.hear(lambda _: page.lost)
    assert page.lost == {"rover": why}
    assert await page.order("act", verb="resume") == "not_now"
    assert robot.agent.handovers == [("acquired", "alice"), ("released", "alice")]


async def test_o3_control_is_taken_only_on_purpose_and_anyone_may_stop(robot, page):
    robot.agent.set(mode="autonomy")
    bob = robot.client("bob")
    with bob.control():
        assert await page.order("act", verb="arm") == "owned"
        assert await page.order("takeover") is None
        assert robot.agent.handovers[-1] == ("takeover", "alice")
    with bob.control(takeover=True):
        await page.hear(lambda _: page.lost)
        assert page.lost == {"rover": "bob took over"}
        assert await page.order("teleop", twist=[0.3, 0, 0]) in ("owned", "unreachable")
        await page.ask("stop", robot="rover")
        await asyncio.to_thread(until, lambda: "alice" in robot.agent.stops)
    assert robot.agent.orders == []


async def test_an_order_from_before_a_stop_cannot_undo_it(robot, page):
    await page.order("act", verb="arm")
    await page.ask("stop", robot="rover")
    assert await page.order("act", LONG_S, verb="clear_stop") == "late"
    assert "before the latest stop" in page.reply["reason"]
    assert m.ClearStop() not in robot.agent.orders


async def test_stop_all_names_who_did_not_confirm_and_keeps_trying(start_robot, monkeypatch):
    monkeypatch.setattr("fleetfoot_tools.console.stopping.TRY_S", 0.5)
    near = start_robot("near")
    sockets = {name: near.server.socket_path.with_stem(name) for name in ("near", "late", "gone")}
    async with page_on(Roster.of([Target(*entry) for entry in sockets.items()])) as page:
        assert (await page.ask("stop"))["result"]["asked"] == 3
        await page.hear(lambda _: "nothing is listening" in page.unconfirmed.get("late", ""))
        await page.hear(lambda _: page.unconfirmed.keys() == {"late", "gone"})
        assert near.agent.now.stopped
        late = start_robot("late")
        await page.hear(lambda _: page.unconfirmed.keys() == {"gone"})
        assert late.agent.now.stopped
        await page.socket.send_json({"type": "giveup"})
        await page.hear(lambda _: not page.unconfirmed)


async def test_bad_requests_are_named_and_change_nothing(robot, page):
    crossed = {"name": "pit", "kind": "keep_out", "outline": [[0, 0], [1, 1], [1, 0], [0, 1]]}
    robot.agent.set(site=SiteStatus(zones="theirs"))
    await page.socket.send_str("[")
    for kind, fields, cause in [
        ("act", {"verb": "__exit__"}, "verb"),
        ("goto", {"point": [None, 0]}, "point"),
        ("goto", {"point": [1e300, 0]}, "x_m"),
        ("setzones", {"zones": {"zones": [crossed]}, "replaces": None}, "zones[0].outline"),
        ("setzones", {"zones": {"zones": []}, "replaces": "mine"}, "someone has changed"),
    ]:
        assert await page.order(kind, **fields)
        assert cause in page.reply["reason"]
    bad_round = {"schema": 1, "stops": [{"position": [0, 0], "dwell": -1}]}
    reply = await page.ask("putround", robot="rover", name="r", mission=bad_round)
    assert "stops[0].dwell" in reply["reason"]
    assert "no key for stranger" in (await page.ask("look", robot="stranger"))["reason"]
    assert robot.agent.orders == []


def test_the_registry_adds_robots_that_the_console_cannot_reach(robot):
    with Running() as registry:
        for name in ("rover", "afar", "unborn"):
            registry.local.register(name, table())
        for name in ("rover", "afar"):
            registry.connect(registry.key(name)).ask(heartbeat(name, battery=0.4))
        survey = {"rover": lambda: Target("rover", robot.route("alice"))}
        with Roster(survey.copy, [registry.socket_path]) as roster:

            def settled():
                rows = roster.rows(time.monotonic() + 100)
                return [bool(row.health) for row in rows] == [True, True, False] and rows

            afar, rover, unborn = until(
                lambda: (rows := settled()) and not rows[1].relayed and rows
            )
            assert roster.everyone() == ["afar", "rover", "unborn"]
    assert (afar.relayed, afar.health.battery) == (True, 0.4)
    assert 100 <= afar.age_s < 100 + PATIENCE_S
    assert "no key for afar" in afar.trouble
    assert (rover.health.reason, rover.trouble, unborn.age_s) == ("no goal", "", None)
