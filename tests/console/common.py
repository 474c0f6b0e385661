import asyncio
import contextlib
import threading
import time
from concurrent.futures import Future

from fleetfoot.client import Target
from fleetfoot.link.status import MissionStatus
from fleetfoot_tools.console.access import Access
from fleetfoot_tools.console.roster import Roster
from fleetfoot_tools.console.server import serving

PATIENCE_S = 90
ROUND = MissionStatus(name="r", state="driving", lap=1, laps=1, stop=0, stop_name="a", stops=2)


def roster_of(*robots):
    """Of stand-ins, reached with alice's key."""
    return Roster.of([Target(robot.name, robot.route("alice")) for robot in robots])


@contextlib.contextmanager
def console(roster, access=None):
    """Serves on a thread, and yields the link."""
    url, finished = Future(), threading.Event()

    async def serve():
        async with serving(roster, access or Access()) as link:
            url.set_result(link)
            await asyncio.to_thread(finished.wait)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    with roster:
        thread.start()
        try:
            yield url.result(PATIENCE_S)
        finally:
            finished.set()
            thread.join()


def until(condition, act=lambda: None, again_s=3.0):
    """On a starved machine the console rightly drops a command, so `act` is tried again."""
    deadline_s, due_s = time.monotonic() + PATIENCE_S, 0.0
    while not (found := condition()):
        assert time.monotonic() < deadline_s, "the condition never came true"
        if time.monotonic() >= due_s:
            act()
            due_s = time.monotonic() + again_s
        time.sleep(0.02)
    return found


def press(page, selector):
    """Unless it is disabled or hidden just now."""
    target = page.locator(selector)
    if target.is_visible() and target.is_enabled():
        page.mouse.click(*centre_of(target))


def centre_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def use(page, tool):
    button = page.locator(f"#tool-{tool}")
    until(
        lambda: button.get_attribute("aria-pressed") == "true",
        lambda: press(page, f"#tool-{tool}"),
        again_s=0.2,
    )


def hold(page, key):
    use(page, "drive")
    page.keyboard.up(key)
    page.keyboard.down(key)


def lose_focus(page):
    """A headless window always has the focus, but the page can really lose it to a frame."""
    page.evaluate(
        "document.body.appendChild(document.createElement('iframe')).contentWindow.focus()"
    )


def regain_focus(page):
    page.evaluate("window.focus(); document.querySelector('iframe').remove()")
