"""The CUDA kernels: a thread draws and rolls out one sample, and the device shortlists them."""

from typing import Any

import numpy as np
from numba import cuda

from fleetfoot.arrays import Floats, Ints, Records, f32, u32
from fleetfoot.jit import exact_inline, fma
from fleetfoot.mapping.cells import CELLS
from fleetfoot.mapping.clearance import STRIDE
from fleetfoot.planning.dynamics import ONE, ZERO
from fleetfoot.planning.rollouts import (
    GAIT_STEPS,
    LANES,
    MOVER_STEPS,
    STOP_ROW,
    Pose,
    Speeds,
    advanced,
    bounded,
    circle_cell,
    commanded,
    followed,
    gait_cost,
    guidance_at,
    guidance_cells,
    in_fine_cells,
    layout,
    mover_cost,
    nearness,
    progress_costs,
    room_costs,
    wanted_at,
)
from fleetfoot.planning.sampling import NOISE, SHORTLIST, scripted, varied
from fleetfoot.planning.stage import CIRCLE_RUN, MOST_STEPS, STAGE

TEAM = 64
"""Threads in a CUDA block. Small teams spread a small batch over more of the chip's caches."""
MOST_TEAMS = 1024
MOST_BLOCKS = MOST_TEAMS * TEAM // LANES
_MOST_GROUPS = 5
SCENE = layout(
    ("stage", STAGE),
    ("noise", NOISE),
    ("guidance", np.float32, 3 * CELLS * CELLS),
    ("fields", np.uint8, 2 * STRIDE * STRIDE),
)
BATCH = layout(
    ("serial", np.int64),
    ("groups", np.int32, MOST_BLOCKS),
    ("spreads", np.float32, MOST_BLOCKS),
    ("bases", np.float32, (_MOST_GROUPS, MOST_STEPS, 3)),
)
LISTS = layout(*((name, np.int32, (SHORTLIST, MOST_TEAMS)) for name in ("lanes", "orders")))
"""Each team's cheapest samples, with their costs as `ordered` gives them."""
Drive = tuple[Speeds, Speeds, float]
"""The commands, the speeds, and the smoothness cost so far."""
_ROWS = STOP_ROW + 1
_PADDED = SHORTLIST + 1
"""A list that wins every place reads one past its end."""
_LAST = np.iinfo(np.int32).max


@exact_inline
def ordered(bits: Any) -> Any:
    """Turns a float's bits into an integer that sorts as the float does, and back again."""
    return bits ^ ((bits >> 31) & _LAST)


@exact_inline
def _either(which: bool, one: float, other: float) -> float:
    return one if which else other


@exact_inline
def _axis_driven(
    stage: Records, base: Floats, knots: Floats, i: int, step: int, now: Drive, cost: float
) -> tuple[float, float, float]:
    """One axis's next command and speed, and `cost` with the change added.

    It computes first and chooses after: with no branch, the three axes' waits for memory overlap.
    """
    last, speed, own = now[0][i], now[1][i], u32(max(step - stage.late[i], 0))
    axis, at, flying = stage.axes[i], stage.steps[own], stage.flight[u32(step), i]
    before, after = knots[u32(3 * at.knot + i)], knots[u32(3 * at.knot + 3 + i)]
    wanted = wanted_at(base[own, i], before, after, at.share, True)
    wanted *= f32(f32(own) < knots[STOP_ROW])
    command, dearer = commanded(axis, wanted, last, cost)
    answered, moves = followed(axis, command, speed), (i != 1) | (stage.sidesteps != 0)
    taken = moves & (step >= stage.late[i])
    speed = _either(taken, answered, _either(moves, flying, speed))
    return _either(taken, command, last), speed, _either(taken, dearer, cost)


@exact_inline
def _driven(stage: Records, base: Floats, knots: Floats, step: int, now: Drive) -> Drive:
    ahead, vx, cost = _axis_driven(stage, base, knots, 0, step, now, now[2])
    left, vy, cost = _axis_driven(stage, base, knots, 1, step, now, cost)
    yaw, wz, cost = _axis_driven(stage, base, knots, 2, step, now, cost)
    return (ahead, left, yaw), (vx, vy, wz), cost


@exact_inline
def _fetch(scene: Records, step: int, pose: Pose, first: int, levels: Ints) -> None:
    """The field under one run of circles. A fixed count unrolls, so the loads overlap."""
    layer = u32((f32(step) < scene.stage.scalars.strict_steps) * STRIDE * STRIDE)
    x, y = in_fine_cells(pose[0]), in_fine_cells(pose[1])
    for j in range(CIRCLE_RUN):
        cell = circle_cell(x, y, pose[2], pose[3], scene.stage.circles[u32(first + j)])
        levels[j] = scene.fields[u32(layer + cell)]


@exact_inline
def _least(stage: Records, first: int, levels: Ints) -> int:
    room = np.int32(255)
    for j in range(CIRCLE_RUN):
        room = min(room, np.int32(levels[j] - stage.circles[u32(first + j)].radius))
    return room  # type: ignore[return-value]


@exact_inline
def _room(scene: Records, step: int, pose: Pose, levels: Ints) -> float:
    """The least clearance of any circle. The first run has been fetched."""
    room = _least(scene.stage, 0, levels)
    for first in range(CIRCLE_RUN, scene.stage.circle_count, CIRCLE_RUN):
        _fetch(scene, step, pose, first, levels)
        room = min(room, _least(scene.stage, first, levels))
    return f32(room)


@exact_inline
def _draw(scene: Records, batch: Records, block: int, k: int, knots: Floats) -> None:
    noise, axes, spread = scene.noise, scene.stage.axes, batch.spreads[block]
    if spread == 0:
        for row in range(_ROWS):
            knots[row] = scripted(noise, axes[row % 3], row, k)
    else:
        for row in range(_ROWS):
            knots[row] = varied(noise, axes[row % 3], batch.serial, spread, block, row, k)


@exact_inline
def sample_cost(scene: Records, batch: Records, lane: int, knots: Floats, levels: Ints) -> float:
    """The total that `lanes.roll_out` gives this sample, summed in the same order.

    Most of a thread's time would go in waiting for the field. So the motion runs a step ahead, as
    if nothing ended the rollout, and each step is costed while the next one's field is fetched.
    """
    stage, block = scene.stage, u32(lane // LANES)
    p, base = stage.scalars, batch.bases[batch.groups[block]]
    _draw(scene, batch, block, u32(lane % LANES), knots)
    x, y, z = stage.axes[0], stage.axes[1], stage.axes[2]
    start = (x.command, y.command, z.command), (x.speed, y.speed, z.speed), ZERO
    drive = _driven(stage, base, knots, 0, start)
    next_drive = _driven(stage, base, knots, 1, drive)
    pose = free = advanced((p.x_m, p.y_m, p.cos, p.sin), drive[1], p.dt_s)
    _fetch(scene, 0, free, 0, levels)
    alive = ONE
    goal = heading = clearance = smoothness = gait = collision = movers = ZERO
    for step in range(stage.step_count):
        at, (_, speeds, smoothness) = stage.steps[u32(step)], drive
        pose, room = free if alive else pose, _room(scene, step, free, levels)
        free = advanced(free, next_drive[1], p.dt_s)
        _fetch(scene, step + 1, free, 0, levels)
        if u32(step) % GAIT_STEPS == 1:
            gait += gait_cost(p, speeds, alive)
        # After a branch, or the assembler would put it ahead of the fetch.
        drive, next_drive = next_drive, _driven(stage, base, knots, step + 2, next_drive)
        margin_m = _either(f32(step) < p.strict_steps, p.strict_margin_m, p.margin_m)
        cost, broken = room_costs(p, room, margin_m, speeds, alive)
        clearance, collision = clearance + cost, fma(broken, at.penalty, collision)
        alive -= broken
        if stage.mover_count and u32(step) % MOVER_STEPS == 1:
            near, after_s = ZERO, f32(step + 1) * p.dt_s
            for j in range(stage.mover_count):
                near += nearness(stage.hull, stage.movers[j], after_s, pose)
            movers += mover_cost(p, near, speeds)
        if at.progress_weight > 0:
            corner, nose = guidance_cells(p, pose)
            gained, astray = progress_costs(p, pose, guidance_at(scene.guidance, corner, nose))
            goal, heading = (
                goal + at.progress_weight * gained,
                heading + at.progress_weight * astray,
            )
    return goal + heading + clearance + smoothness + gait + collision + bounded(movers)


def roll_out(scenes: Records, batches: Records, lists: Records) -> None:
    """Cost one sample a thread, and list each team's cheapest."""
    knots, orders = cuda.local.array(_ROWS, np.float32), cuda.shared.array(TEAM, np.int32)
    levels = cuda.local.array(CIRCLE_RUN, np.int32)
    lane, own, team = cuda.grid(1), cuda.threadIdx.x, cuda.blockIdx.x
    cost = np.float32(sample_cost(scenes[0], batches[0], lane, knots, levels))
    orders[own] = order = ordered(cost.view(np.int32))
    cuda.syncthreads()
    place = 0
    for other in range(TEAM):
        place += (orders[other] < order) | ((orders[other] == order) & (other < own))
    if place < SHORTLIST:
        lists[0]["lanes"][place, team], lists[0]["orders"][place, team] = lane, order


def merge(batches: Records, lists: Records, result: Ints) -> None:
    """Merge the lists, one thread to each. `result` is (2, SHORTLIST): lanes, and costs' bits."""
    least = cuda.shared.array(SHORTLIST, np.int32)
    winners = cuda.shared.array(SHORTLIST, np.int32)
    depths = cuda.shared.array(SHORTLIST, np.int32)
    orders = cuda.local.array(_PADDED, np.int32)
    team, groups = cuda.threadIdx.x, batches[0]["groups"]
    for place in range(team, SHORTLIST, cuda.blockDim.x):
        least[place] = winners[place] = _LAST
    for depth in range(SHORTLIST):
        orders[depth] = lists[0]["orders"][depth, team]
    taken, head, group = 0, orders[0], groups[team * TEAM // LANES]
    cuda.syncthreads()
    for place in range(SHORTLIST):
        cuda.atomic.min(least, place, head)
        cuda.syncthreads()
        if head == least[place]:
            cuda.atomic.min(winners, place, team)
        cuda.syncthreads()
        if team == winners[place]:
            depths[place] = taken
            taken += 1
            head = orders[taken]
        elif place == 0 and group != groups[winners[0] * TEAM // LANES]:
            head = _LAST
    cuda.syncthreads()
    for place in range(team, SHORTLIST, cuda.blockDim.x):
        result[0, place] = lists[0]["lanes"][depths[place], winners[place]]
        result[1, place] = ordered(least[place])
