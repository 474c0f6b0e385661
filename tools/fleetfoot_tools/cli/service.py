"""`fleetfoot service`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fleetfoot.errors import InputError
from fleetfoot_tools.cli.common import dispatch
from fleetfoot_tools.operate import units

AFTER_INSTALL = """
Start it now and at every boot. It always starts disarmed.
  sudo systemd-sysusers && sudo systemctl daemon-reload
{folders}  sudo systemctl enable --now fleetfoot-agent
Let yourself operate it from this computer, from your next login:
  sudo usermod -aG fleetfoot $USER"""


def main(args: list[str]) -> int:
    return dispatch({"install": install, "uninstall": uninstall}, args, "service")


def install(config: Path, /, root: Path = Path("/")) -> int:
    """Write the systemd units that run a deployment file. Starts nothing.

    Args:
        config: The deployment file. It is used where it lies.
        root: Write under this folder instead, to build an image or to look first.
    """
    from fleetfoot.runtime.startup import checked_parts

    installation = units.load_as_service(config)
    config, texts = installation.config, units.render(installation)
    checked_parts(installation.deployment, str(config))
    for folder in installation.writable:
        if config.is_relative_to(folder):
            raise InputError(f"The service would own {folder}; give state and logs a folder apart")
    link = root / units.CONFIG_LINK
    in_place = link.resolve() == config
    if link.exists() and not link.is_symlink() and not in_place:
        raise InputError(f"{link} is another deployment file; move it away or install that one")
    with _needing_root():
        for name, text in texts.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
            print(f"Wrote {root / name}")
        if not in_place:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(config)
    folders = [shlex.quote(str(path)) for path in installation.writable]
    handing_over = "  sudo mkdir -p {0} && sudo chown -R fleetfoot: {0}\n"
    print(AFTER_INSTALL.format(folders="".join(map(handing_over.format, folders))))
    return 0


def uninstall(root: Path = Path("/")) -> int:
    """Remove the units. Keys, logs and the deployment file stay.

    Args:
        root: The folder that was given to install.
    """
    enabled = Path("multi-user.target.wants/fleetfoot-agent.service")
    paths = [root / units.UNIT_DIR / name for name in (*units.unit_names(), enabled)]
    with _needing_root():
        for path in (*paths, root / units.SYSUSERS):
            path.unlink(missing_ok=True)
    print("Removed the units. To end what is running:")
    print("  sudo systemctl stop 'fleetfoot-*' && sudo systemctl daemon-reload")
    return 0


@contextmanager
def _needing_root() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(f"No permission to change {error.filename}; use sudo") from None
