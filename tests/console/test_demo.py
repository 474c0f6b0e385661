"""`fleetfoot demo --console`, as a user runs it."""

import os

from console.common import press, until
from fleetfoot.runtime.shared import shared_dir
from fleetfoot_tools.bench.browser import launched
from fleetfoot_tools.cli.main import main

ROWS = 'async () => [...(await import("./main.js")).app.rows.values()]'


def test_one_command_shows_four_different_robots_on_one_site_and_cleans_up(open_page):
    with launched(["demo", "--console"], os.environ) as url:
        page = open_page(url)

        def placed():
            rows = page.evaluate(ROWS)
            return all(row["health"] and row["health"]["place"] for row in rows) and rows

        rows = until(placed)
        healths = [row["health"] for row in rows]
        assert len({health["handle"] for health in healths}) == 4
        assert len({health["place"]["site"] for health in healths}) == 1
        assert {health["task"].partition(",")[0] for health in healths} == {"", "racks", "tanks"}

        page.click("#tab-zones")
        page.locator("#zones").get_by_text("wet floor").wait_for()
        copied = page.get_by_text("Copied to").last
        until(copied.is_visible, lambda: press(page, "#zones-copy"), again_s=0.6)
        page.close()
    assert not any(shared_dir(row["name"]).exists() for row in rows)


def test_it_takes_no_robot(capsys):
    assert main(["demo", "--console", "--robot", "g1"]) == 2
    assert "omit --robot" in capsys.readouterr().err
