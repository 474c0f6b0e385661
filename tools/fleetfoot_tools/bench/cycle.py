"""`bench cycle`: `observe` and `step` together, with a new frame in every cycle."""

import time

import numpy as np

from fleetfoot_tools.bench.drives import DUST, trips, with_lidar
from fleetfoot_tools.bench.peer import peer_iteration
from fleetfoot_tools.bench.timing import timed_ms
from fleetfoot_tools.sim.episode import CYCLE_S, Lockstep

_MOST_CYCLES = 300


def measure() -> dict[str, object]:
    result: dict[str, object] = {}
    cases = ("", 20_000, 4), ("dusty_", 20_000, 2), ("small_", 2_000, 2), ("large_", 200_000, 1)
    for label, points, count in cases:
        cycles_ms, peer_ms = [], []
        for lockstep in trips(with_lidar(points), count):
            if label == "dusty_":  # In clear air the predictor rests.
                lockstep.simulation.air = DUST
            cycles_ms += cycle_times_ms(lockstep)
            view = lockstep.navigator.map
            peer = peer_iteration(view.clearance_m, view.cell_m)
            peer_ms += [timed_ms(peer) for _ in range(22)][2:]
        p50_ms, p95_ms = np.percentile(cycles_ms, [50, 95]).tolist()
        result |= {
            f"{label}points": points,
            f"{label}cycle_p50_ms": p50_ms,
            f"{label}cycle_p95_ms": p95_ms,
            f"{label}pytorch_mppi_ms": float(np.median(peer_ms)),
            f"{label}p95_over_pytorch_mppi": p95_ms / float(np.median(peer_ms)),
        }
    return result


def cycle_times_ms(lockstep: Lockstep, most: int = _MOST_CYCLES) -> list[float]:
    """For as long as the robot drives."""
    sim, navigator, frames = lockstep.simulation, lockstep.navigator, lockstep.frames
    times_ms: list[float] = []
    while len(times_ms) < most:
        pose = sim.odometry_pose
        began_s = time.perf_counter()
        for frame in frames:
            navigator.observe(*frame)
        command = navigator.step(sim.t_s, pose, sim.twist)
        took_s = time.perf_counter() - began_s
        if command.state != "driving":
            break
        times_ms.append(1e3 * took_s)
        sim.command((command.vx, command.vy, command.wz))
        frames = sim.advance(CYCLE_S)
    return times_ms
