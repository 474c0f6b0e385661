"""The diffusion planner's candidates, coloured by score, over a camera image and from above."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize

from fleetfoot.arrays import Bytes, Doubles, Floats
from fleetfoot.mapping.frames import Intrinsics, pinhole
from fleetfoot.planning.diffusion.proposer import Proposer
from fleetfoot.robot.derived import Mount, Robot
from fleetfoot_models.diffusion.layout import FAR, FAR_CELL_M, NEAR, NEAR_CELL_M, OBSTACLE, SIDE
from fleetfoot_tools.draw.figure import new_figure, save_figure

_KINDS = ListedColormap(["white", "gainsboro", "darkgrey", "saddlebrown", "black"])


def save_candidates(
    path: Path,
    title: str,
    robot: Robot,
    proposer: Proposer,
    mount: Mount,
    image: Bytes | Floats,
    pose: Doubles,
    goal_m: tuple[float, float],
    intrinsics: Intrinsics | None = None,
) -> None:
    """`image` is the camera's colour or depth, taken from `pose`."""
    figure = new_figure(11, 4.2, title)
    camera, above = figure.subplots(1, 2, width_ratios=(1.7, 1))
    order = proposer.scores.argsort()
    paths_m, scores = proposer.paths_m[order], proposer.scores[order]
    style: dict[str, Any] = {
        "array": scores,
        "cmap": "coolwarm",
        "norm": Normalize(scores[0], scores[-1] + 1e-6),
    }

    rows, columns = image.shape[:2]
    fx, fy, cx, cy = intrinsics or pinhole(mount, rows, columns)
    floor = np.full((*paths_m.shape[:2], 2), (pose[2, 3] - robot.shape.base_height_m, 1.0))
    seen_m = np.concatenate([paths_m, floor], -1) @ np.linalg.inv(pose @ mount.body_from_sensor).T
    ahead_m = np.where(seen_m[..., 0] > 0.05, seen_m[..., 0], np.nan)
    pixels = np.stack([cx - fx * seen_m[..., 1] / ahead_m, cy - fy * seen_m[..., 2] / ahead_m], -1)
    camera.imshow(image, cmap="gray")
    camera.add_collection(LineCollection(list(pixels), linewidths=2, **style), autolim=False)
    camera.set(title=f"camera {mount.name}", xticks=[], yticks=[])

    x_m, y_m = pose[:2, 3]
    view = proposer.glances.view((x_m, y_m, 0.0))
    for plane, cell_m in ((FAR, FAR_CELL_M), (NEAR, NEAR_CELL_M)):
        half_m = SIDE * cell_m / 2
        extent = (x_m - half_m, x_m + half_m, y_m - half_m, y_m + half_m)
        above.imshow(view[plane].T, _KINDS, vmin=0, vmax=OBSTACLE, origin="lower", extent=extent)
    lines = above.add_collection(LineCollection(list(paths_m), **style))
    above.fill(*(robot.shape.footprint_m @ pose[:2, :2].T + (x_m, y_m)).T, color="tab:green")
    above.plot(*goal_m, "*", color="tab:green", markersize=14)
    above.set(title="what the networks see (m)", xlim=(x_m - 5, x_m + 5), ylim=(y_m - 5, y_m + 5))
    figure.colorbar(lines, label="selector's score")
    save_figure(figure, path)
