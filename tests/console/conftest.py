import contextlib

import pytest

from fleetfoot.errors import InputError
from fleetfoot_tools.bench.browser import chromium
from link.standin import robot, start_robot

__all__ = ["robot", "start_robot"]


@pytest.fixture(scope="module")
def browser(missing):
    with contextlib.ExitStack() as stack:
        try:
            found = stack.enter_context(chromium())
        except InputError as error:
            missing(str(error))
        yield found


@pytest.fixture
def open_page(browser):
    """Opens the console in a new tab. A script's error or a breach of the policy fails the test."""
    complaints = []
    context = browser.new_context(viewport={"width": 1280, "height": 720}, has_touch=True)
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: complaints.append(error.error.stack))
    context.on("console", lambda said: "Policy" in said.text and complaints.append(said.text))

    def open_(url):
        page = context.new_page()
        page.goto(url)
        return page

    with context:
        yield open_
    assert not complaints
