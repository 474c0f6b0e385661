"""`bench mppi`: the Navigator's own iteration, noise and update included, beside the peer's."""

from functools import partial
from statistics import median

from fleetfoot.robot.derived import Robot
from fleetfoot_tools.bench.drives import trips, with_five_circles, with_lidar
from fleetfoot_tools.bench.peer import SAMPLES, STEPS, peer_iteration
from fleetfoot_tools.bench.timing import timed_ms


def measure(compiled: bool) -> dict[str, object]:
    robot = with_lidar(20_000)
    ours_ms, peer_ms = _medians_ms(with_five_circles(robot))
    covered_ms, beside_ms = _medians_ms(robot)
    result: dict[str, object] = {
        "samples": SAMPLES,
        "steps": STEPS,
        "iteration_ms": ours_ms,
        "pytorch_mppi_ms": peer_ms,
        "speedup_over_pytorch_mppi": peer_ms / ours_ms,
        "real_cover_circles": len(robot.shape.circles_m),
        "real_cover_iteration_ms": covered_ms,
        "real_cover_speedup": beside_ms / covered_ms,
    }
    if compiled:
        ours_ms, peer_ms = _medians_ms(with_five_circles(robot), compiled=True)
        result |= {"compiled_pytorch_mppi_ms": peer_ms, "speedup_over_compiled": peer_ms / ours_ms}
    return result


def _medians_ms(robot: Robot, compiled: bool = False) -> tuple[float, float]:
    """The two take turns, on problems from along two drives."""
    ours_ms, peer_ms = [], []
    for lockstep in trips(robot, 2):
        for _ in range(5):
            lockstep.wait(0.8)
            navigator = lockstep.navigator
            mppi, problem, view = navigator.pilot.mppi, navigator.pilot.problem, navigator.map
            assert problem is not None
            ours = partial(mppi.iterate, problem, mppi.sequence, SAMPLES)
            peer = peer_iteration(view.clearance_m, view.cell_m, compiled)
            peer_ms += [timed_ms(peer) for _ in range(12)][2:]
            ours_ms += [timed_ms(ours) for _ in range(12)][2:]
    return median(ours_ms), median(peer_ms)
