"""`fleetfoot train`: trains or recalibrates a model."""

from fleetfoot_tools.cli.common import dispatch

_VERBS = {
    "predictor": "train_predictor:predictor",
    "calibrate": "train_calibrate:calibrate",
    "critic": "train_diffusion:critic",
    "generator": "train_diffusion:generator",
    "selector": "train_diffusion:selector",
}


def main(args: list[str]) -> int:
    return dispatch(_VERBS, args, "train")
