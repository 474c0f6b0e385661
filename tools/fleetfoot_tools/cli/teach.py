"""`fleetfoot mission teach`, `mark` and `finish`."""

import sys
from contextlib import nullcontext, suppress

from fleetfoot.client import Client, Control, RefusedError
from fleetfoot_tools.cli import operating, teleop
from fleetfoot_tools.cli.operating import Options, say

_BY_HAND = "  m, or button 0 of a pad: mark a stop       Enter, or button 7: finish and save"
_LATER = "Next: `fleetfoot mission mark` at each stop, then `fleetfoot mission finish`"


def teach(options: Options, args: list[str]) -> int:
    """Drive a round by hand and mark its stops. With no localiser, this also makes the site map."""
    options.add_argument("name")
    options.flag("--remote", "only start; drive by any other means, such as the maker's remote")
    options.takeover()
    teleop.add_options(options)
    given = options.parse_args(args)
    with (
        nullcontext() if given.remote else teleop.take_stick(given) as stick,
        operating.session(given.robot) as client,
        client.control(given.takeover) as control,
    ):
        if stick is not None:
            teleop.need_armed(control)
        teaching = control.renew().teaching
        if teaching is None or teaching.name != given.name:
            control.teach(given.name)
        if stick is not None:
            with suppress(KeyboardInterrupt):
                stick.drive(client, control, _BY_HAND, lambda: _marked(client))
            if stick.hand.wants_to_finish:
                return _finished(client, control, save=True, json=given.json)
        text = f"{client.robot} is being taught {given.name}. {_LATER}"
        return say(client.status(), text, json=given.json)


def mark(options: Options, args: list[str]) -> int:
    """While teaching, make the robot's pose the next stop."""
    options.add_argument("name", nargs="?", default="")
    options.number("--dwell", "how long to stay there, in seconds")
    given = options.parse_args(args)
    with operating.session(given.robot) as client:
        status = client.mark_stop(given.name, given.dwell)
    count = len(status.teaching.stops) if status.teaching else 0
    return say(status, f"Stop {count} is marked.", json=given.json)


def finish(options: Options, args: list[str]) -> int:
    """End teaching, and store the mission and any map on the robot."""
    options.flag("--discard", "keep nothing")
    options.takeover()
    given = options.parse_args(args)
    with operating.session(given.robot) as client, client.control(given.takeover) as control:
        return _finished(client, control, save=not given.discard, json=given.json)


def _marked(client: Client) -> str:
    try:
        teaching = client.mark_stop().teaching
    except RefusedError as refusal:
        return f"Not marked: {refusal}"
    return f"Stop {len(teaching.stops) if teaching else 0} is marked."


def _finished(client: Client, control: Control, *, save: bool, json: bool) -> int:
    after = operating.at_rest(control).last_event
    print("Saving." if save else "Discarding.", file=sys.stderr)
    status = control.end_teaching(save)
    told = (e.text for e in client.events_after(after) if e.kind in ("taught", "discarded"))
    return say(status, "; ".join(told), json=json)
