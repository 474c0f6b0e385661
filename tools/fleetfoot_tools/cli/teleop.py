"""`fleetfoot teleop`."""

import os
import sys
import termios
import tty
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fleetfoot.client import Client, Control
from fleetfoot.errors import InputError
from fleetfoot_tools.cli import operating
from fleetfoot_tools.cli.operating import Options
from fleetfoot_tools.operate import keyboard
from fleetfoot_tools.operate.display import Ticker
from fleetfoot_tools.operate.driving import Gearing, drive
from fleetfoot_tools.operate.gamepad import Gamepad
from fleetfoot_tools.operate.hand import Hand

MAX_SETTING = 10


def main(args: list[str]) -> int:
    options = Options("teleop", teleop.__doc__, takeover=True, json=False)
    add_options(options)
    return teleop(options.parse_args(args))


def add_options(options: Options) -> None:
    options.add_argument(
        "--gamepad", type=Path, metavar="DEVICE", help="such as /dev/input/js0; else the keyboard"
    )
    options.number("--speed", "full speed in m/s, within the robot's own limits", 0.3)
    options.number("--turn", "full turning rate in rad/s", 0.6)
    options.flag("--unguarded", "switch collision guarding off, which limits the robot to a crawl")
    options.add_argument(
        "--buttons",
        type=int,
        nargs=3,
        default=[4, 5, 1],
        metavar=("HOLD", "SIDEWAYS", "STOP"),
        help="the pad's buttons (default: 4 5 1, which are LB, RB and B on a wired Xbox pad)",
    )


def teleop(given: Namespace) -> int:
    """Drive by hand, for as long as a key or button is held."""
    with (
        take_stick(given) as stick,
        operating.session(given.robot) as client,
        client.control(given.takeover) as control,
        suppress(KeyboardInterrupt),
    ):
        need_armed(control)
        stick.drive(client, control)
    return 0


def need_armed(control: Control) -> None:
    if not (status := control.renew()).armed:
        raise InputError(f"{status.robot} is not armed ({status.reason})")


@dataclass(frozen=True)
class Stick:
    hand: Hand
    device: int
    instructions: str
    name: str
    gearing: Gearing

    def drive(
        self,
        client: Client,
        control: Control,
        more_help: str = "",
        mark: Callable[[], str] | None = None,
    ) -> None:
        """Until the hand asks to stop or leave. Given `mark`, it may also mark and finish."""
        hand = self.hand
        print(f"{self.instructions}\n{more_help}".rstrip(), file=sys.stderr)
        with Ticker() as ticker:
            marked = None if mark is None else lambda: ticker.tell(mark())
            drive(control, hand, self.device, self.gearing, ticker.show, marked)
        if hand.wants_stop:
            hand.wants_to_finish = False
            operating.confirm(client.stop(), json=False)
        elif mark and hand.wants_to_finish:
            control.pause()
        elif not hand.wants_out:
            raise InputError(f"Lost {self.name}; teleop has ended")


@contextmanager
def take_stick(given: Namespace) -> Iterator[Stick]:
    for option, value in (("speed", given.speed), ("turn", given.turn)):
        if not 0 < value <= MAX_SETTING:
            raise InputError(f"--{option} is {value}; it must be above 0 and at most {MAX_SETTING}")
    if len(set(given.buttons)) < len(given.buttons):
        raise InputError("--buttons needs three different buttons")
    source = _pad(given.gamepad, given.buttons) if given.gamepad else _terminal()
    with operating.interruptible(), source as opened:
        gearing = Gearing(given.speed, given.turn, given.unguarded)
        yield Stick(*opened, str(given.gamepad or "the terminal"), gearing)


@contextmanager
def _terminal() -> Iterator[tuple[Hand, int, str]]:
    if not sys.stdin.isatty():
        raise InputError("teleop needs a terminal (with ssh, add -t), or --gamepad DEVICE")
    device = sys.stdin.fileno()
    saved = termios.tcgetattr(device)
    # Waiting keys are discarded both ways: they would drive the robot, or reach the shell.
    tty.setcbreak(device, termios.TCSAFLUSH)
    try:
        yield keyboard.Keyboard(), device, keyboard.HELP
    finally:
        with suppress(termios.error):
            termios.tcsetattr(device, termios.TCSAFLUSH, saved)


@contextmanager
def _pad(path: Path, buttons: list[int]) -> Iterator[tuple[Hand, int, str]]:
    # The bytes of any other device, such as /dev/input/event0, could be misread as a stick.
    if not path.resolve().name.startswith("js") or path.is_file() or path.is_dir():
        raise InputError(f"{path} is not a joystick device such as /dev/input/js0")
    device = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        pad = Gamepad(*buttons)
        yield pad, device, pad.help()
    finally:
        os.close(device)
