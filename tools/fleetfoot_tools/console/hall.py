"""The site of `demo --console`: a plant hall, with its map, its zones and two rounds."""

import numpy as np

from fleetfoot.client import MapImage
from fleetfoot.missions.mission import Mission, Stop
from fleetfoot.site.map import SiteMap
from fleetfoot.zones import Zone, Zones
from fleetfoot_tools.sim.world import WALL_HEIGHT_M, Placement, World, box, cylinder, room

_X_M, _Y_M = (0.0, 18.0), (0.0, 12.0)
_CELL_M = 0.05
_BORDER_M = 0.2
_SOLIDS = [
    *room(_X_M, _Y_M),
    box((12.0, 12.15), (0.0, 2.2)),
    box((12.0, 12.15), (4.0, 8.2)),
    box((12.0, 12.15), (10.0, 12.0)),
    box((3.5, 9.0), (8.2, 9.0), top=2.0),
    box((3.5, 6.0), (5.2, 6.0), top=2.0),
    box((8.0, 9.4), (4.6, 6.0), top=1.2),
    box((5.4, 6.4), (1.6, 2.6), top=1.0),
    box((0.0, 0.6), (9.0, 12.0), top=1.8),
    box((16.8, 18.0), (0.0, 1.8), top=1.5),
    cylinder(15.0, 6.8, 0.8),
    cylinder(15.0, 5.0, 0.5),
]

HALL = World(_SOLIDS, WALL_HEIGHT_M)
ZONES = Zones(
    zones=(
        Zone("wet floor", "keep_out", ((8.0, 0.0), (10.4, 0.0), (10.4, 1.7), (8.0, 1.7))),
        Zone("doorway", "speed", ((11.0, 2.0), (13.2, 2.0), (13.2, 4.2), (11.0, 4.2)), 0.4),
    )
)
STARTS: dict[str, Placement] = {
    "go2": (2.0, 3.6, 0.0),
    "jackal": (13.4, 10.8, 0.0),
    "g1": (1.6, 1.2, 0.0),
    "b2": (3.2, 10.6, 0.0),
}


def _round(*stops: tuple[str, float, float, float]) -> Mission:
    places = tuple(Stop(name=name, position=(x, y), heading_deg=deg) for name, x, y, deg in stops)
    return Mission(
        schema=1, laps=0, dwell=2.0, when_blocked="skip", when_link_lost="continue", stops=places
    )


ROUNDS = {
    "racks": _round(
        ("pump", 8.7, 3.5, 90),
        ("door", 10.8, 7.0, 90),
        ("aisle", 5.0, 7.1, 180),
        ("dock", 2, 3.6, 0),
    ),
    "tanks": _round(("gauge", 16.9, 9.0, -90), ("valve", 16.5, 3.2, 180), ("sump", 13.3, 9.0, 90)),
}
RUNNING = {"go2": "racks", "jackal": "tanks"}


def hall_map() -> MapImage:
    x_m, y_m = np.meshgrid(
        *(np.arange(a - _BORDER_M, b + _BORDER_M, _CELL_M) + _CELL_M / 2 for a, b in (_X_M, _Y_M)),
        indexing="ij",
    )
    occupied = np.zeros(x_m.shape, bool)
    for solid in _SOLIDS:
        u, v = abs(x_m - solid.x) / solid.half_length, abs(y_m - solid.y) / solid.half_width
        occupied |= (np.hypot(u, v) if solid.round else np.maximum(u, v)) <= 1
    inside = (_X_M[0] < x_m) & (x_m < _X_M[1]) & (_Y_M[0] < y_m) & (y_m < _Y_M[1])
    origin = (_X_M[0] - _BORDER_M, _Y_M[0] - _BORDER_M, 0.0)
    return MapImage(SiteMap(inside & ~occupied, occupied, _CELL_M, origin).image(), _CELL_M, origin)
