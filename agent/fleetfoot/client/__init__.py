"""Operate a robot from Python. Imports neither NumPy nor Numba.

```python
with connect("rover-1") as robot, robot.control() as control:
    control.arm()
    control.goto(3.0, 0.0)
    for status in control.follow():
        print(status.reason)
```
"""

from fleetfoot.client.client import Client, connect, stop_all
from fleetfoot.client.control import Control
from fleetfoot.client.targets import Target, find_target, known_robots
from fleetfoot.link.channel import UnreachableError
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import Status
from fleetfoot.link.view import MapImage, View
from fleetfoot.missions.report import Event, Report

__all__ = [
    "Client",
    "Control",
    "Event",
    "MapImage",
    "RefusedError",
    "Report",
    "Status",
    "Target",
    "UnreachableError",
    "View",
    "connect",
    "find_target",
    "known_robots",
    "stop_all",
]
