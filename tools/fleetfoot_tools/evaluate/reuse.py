"""Module reuse: how much of the path from frame to command every body runs."""

import ast
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, FrameType, FunctionType

import fleetfoot
from fleetfoot.jit import KERNELS
from fleetfoot.robot.derived import Robot
from fleetfoot_tools.sim.episode import run_episode
from fleetfoot_tools.sim.faults import REALISTIC
from fleetfoot_tools.sim.world import World, box, room

Function = tuple[str, str]
"""Its file and its name."""
_STACK = (
    "mapping/*.py",
    "planning/*.py",
    "navigator.py",
    "inputs.py",
    "freshness.py",
    "geometry.py",
)


def module_reuse(robots: Sequence[Robot]) -> float:
    """Statements in the functions that every body runs on one trip, over those in all functions.

    Compiled code cannot be traced by line, so a function counts whole, with the kernels it calls.
    """
    sizes = dict(_statement_counts())
    shared = set(sizes).intersection(*map(_functions_run, robots))
    return sum(sizes[function] for function in shared) / sum(sizes.values())


def _statement_counts() -> Iterator[tuple[Function, int]]:
    root = Path(fleetfoot.__file__).parent
    for path in (path for pattern in _STACK for path in root.glob(pattern)):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef):
                statements = sum(isinstance(child, ast.stmt) for child in ast.walk(node))
                yield (str(path), node.name), statements - bool(ast.get_docstring(node))


def _functions_run(robot: Robot) -> set[Function]:
    called: set[CodeType] = set()
    rehearsing = False

    def note(frame: FrameType, event: str, _: object) -> None:
        nonlocal rehearsing
        if frame.f_code.co_name == "_rehearse" and event in ("call", "return"):
            rehearsing = event == "call"  # It runs every kernel, whether or not the body needs it.
        elif event == "call" and not rehearsing:
            called.add(frame.f_code)

    world = World([*room((-2, 7), (-3, 3)), box((2, 3), (-1, 1))])
    sys.setprofile(note)
    try:
        run_episode(robot, world, (0, 0, 0), (5, 0), faults=REALISTIC)
    finally:
        sys.setprofile(None)
    waiting = [kernel.py_func for kernel in KERNELS if kernel.py_func.__code__ in called]
    while waiting:
        function = waiting.pop()
        for name in function.__code__.co_names:
            callee = function.__globals__.get(name)
            callee = getattr(callee, "py_func", callee)
            if isinstance(callee, FunctionType) and callee.__code__ not in called:
                called.add(callee.__code__)
                waiting.append(callee)
    return {(code.co_filename, code.co_name) for code in called}
