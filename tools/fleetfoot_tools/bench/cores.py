"""`bench cores`: what the rollouts gain from a second core, and lose without AVX-512."""

import os
import subprocess
import sys
from functools import partial
from statistics import median

import llvmlite.binding as llvm

from fleetfoot.planning.mppi import Mppi
from fleetfoot.settings import Settings
from fleetfoot_tools.bench.pillars import among_pillars, cruise
from fleetfoot_tools.bench.timing import median_ms

_MANY, _FEW = 16_000, 2000


def measure() -> dict[str, object]:
    one_ms, two_ms = _iterations_ms(_MANY, (1, 2))
    result: dict[str, object] = {
        "processor": llvm.get_host_cpu_name(),
        "one_core_16000_ms": one_ms,
        "two_cores_16000_ms": two_ms,
        "two_core_speedup": one_ms / two_ms,
    }
    features = llvm.get_host_cpu_features()
    if features.get("avx512f"):
        narrow = ",".join(
            ("+" if on and not name.startswith(("avx512", "avx10", "evex", "amx")) else "-") + name
            for name, on in features.items()
        )
        wide_ms, narrow_ms = _in_child_ms({}), _in_child_ms({"NUMBA_CPU_FEATURES": narrow})
        result |= {
            "with_avx512_2000_ms": wide_ms,
            "without_avx512_2000_ms": narrow_ms,
            "speed_kept_without_avx512": wide_ms / narrow_ms,
        }
    return result


def _iterations_ms(samples: int, threads: tuple[int, ...]) -> list[float]:
    """The thread counts take turns."""
    problem = among_pillars()
    planners = [Mppi(0, {}, Settings(device="cpu", threads=count)) for count in threads]
    works = [partial(planner.iterate, problem, cruise(), samples) for planner in planners]
    turns_ms = [[median_ms(work, 10) for work in works] for _ in range(15)]
    return [median(times_ms) for times_ms in zip(*turns_ms, strict=True)]


def _in_child_ms(environment: dict[str, str]) -> float:
    command = [sys.executable, "-m", __name__]
    return float(subprocess.check_output(command, env=os.environ | environment))


if __name__ == "__main__":
    print(*_iterations_ms(_FEW, (1,)))
