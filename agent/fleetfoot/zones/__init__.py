"""Keep-out and speed zones. The file and its records need neither NumPy nor Numba."""

from fleetfoot.zones.records import Zone, Zones, check_zones, load_zones, parse_zones, zones_toml

__all__ = ["Zone", "Zones", "check_zones", "load_zones", "parse_zones", "zones_toml"]
