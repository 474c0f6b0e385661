"""A headless Chromium, and a console process for it to open."""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from playwright.sync_api import Browser, sync_playwright

from fleetfoot.errors import InputError
from fleetfoot_tools.bench.processes import LAUNCHER, end

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync")


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    if (path := next(filter(None, map(shutil.which, NAMES)), None)) is None:
        raise InputError("this needs Chromium on the PATH; .ci/browser installs Debian's")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser


@contextlib.contextmanager
def launched(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    """Runs `fleetfoot COMMAND --json`, and yields the link that it prints."""
    script = LAUNCHER.format(prelude="", module="fleetfoot_tools")
    arguments = [sys.executable, "-c", script, *command, "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, env=environment) as process:
        try:
            assert process.stdout is not None
            if not (line := process.stdout.readline()):
                raise InputError("the console did not start")
            yield msgspec.json.decode(line, type=dict[str, str])["url"]
        finally:
            end(process)
