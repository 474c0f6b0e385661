"""The fleet registry, through its client and over an encrypted connection."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from fleetfoot.fleet.client import Registry
from fleetfoot_tools.bench.registry_load import populate
from fleetfoot_tools.bench.registry_site import Site
from fleetfoot_tools.bench.table.budgets import Row, far_end


def rows(data: Path | None) -> Iterator[Row]:
    for count in (5, 1000):
        with Site() as site, far_end() as against_round_trip:
            robot = populate(site, count)[0]
            site.enrol(["operator"], "operator")
            site.start()
            with Registry(site.key("operator").routes()) as registry:
                for name, work in (
                    ("descriptor", partial(registry.fetch, robot.handle)),
                    ("revision", partial(registry.revision, robot.robot)),
                    ("list", registry.records),
                ):
                    size = len(msgspec.msgpack.encode(work()))
                    yield against_round_trip(f"registry {name}, {count} robots", work, size)
