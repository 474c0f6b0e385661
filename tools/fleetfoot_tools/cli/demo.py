"""`fleetfoot demo`. Each kind is imported only when it is run, so that help comes at once."""

import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from fleetfoot.errors import InputError
from fleetfoot_tools.cli.common import parse

ROBOT, OUT = "go2", Path("out/demo")


def demo(robot: str = ROBOT, out: Path = OUT, console: bool = False, json: bool = False) -> int:
    """Start a simulator, the agent, its guard and its recorder, and drive to a goal.

    Args:
        robot: A preset, or a descriptor file.
        out: The folder for the picture and the recording.
        console: Instead, run four different robots in one hall for the console, until Ctrl-C.
        json: Print one JSON object.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not console:
        from fleetfoot_tools.cli.demo_drive import drive_to_goal

        return drive_to_goal(robot, out, json)
    if (robot, out) != (ROBOT, OUT):
        raise InputError("--console has its own robots and saves nothing; omit --robot and --out")
    return _show_console(json)


def _show_console(json: bool) -> int:
    from fleetfoot_tools.cli.console import announce
    from fleetfoot_tools.console.access import Access
    from fleetfoot_tools.console.roster import Roster
    from fleetfoot_tools.console.server import serve
    from fleetfoot_tools.console.showroom import showroom

    say = partial(print, file=sys.stderr, flush=True)
    say("The first start compiles for a minute or so; later ones do not.")
    with tempfile.TemporaryDirectory() as scratch, showroom(Path(scratch), say) as robots:
        roster = Roster.of([rig.target for rig in robots])
        serve(roster, Access(), partial(announce, json=json))
    return 0


def main(args: list[str]) -> int:
    return parse(demo, args, "demo")
