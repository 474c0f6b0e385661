"""Each command's start-up, in a new process."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from fleetfoot_tools.bench.table.budgets import START_MS, Row
from fleetfoot_tools.bench.timing import timed_ms
from fleetfoot_tools.cli.main import COMMANDS


def rows(data: Path | None) -> Iterator[Row]:
    yield command_row("--help")
    for name in COMMANDS:
        yield command_row(name, "--help")
    yield command_row("robot", "check", "go2")


def command_row(*arguments: str, environment: Mapping[str, str] | None = None) -> Row:
    command = [sys.executable, "-m", "fleetfoot_tools", *arguments]

    def run() -> None:
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)

    took_ms = sorted(timed_ms(run) for _ in range(3))[1]
    return Row(" ".join(("fleetfoot", *arguments)), took_ms, START_MS, "a command's start")
