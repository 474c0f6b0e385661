"""Putting the candidates in order."""

import numpy as np

from fleetfoot.arrays import Doubles, Ints

_ALIKE_M = 0.45
_SUPPORT, _LOYALTY = 0.5, 0.7
_BARRED = 1000.0


def ranked(paths_m: Doubles, scores: Doubles, followed_m: Doubles, barred: Doubles) -> Ints:
    """Best first. The selector knows neither the goal nor the past, so two things join its score:
    how many candidates go the same way, and whether that is the way already taken.

    `barred` is the share of each that lies past something measured, and outweighs all else.
    """
    shapes_m = paths_m - paths_m[:, :1]
    merits = scores + _SUPPORT * np.log(_alike(shapes_m[:, None], shapes_m).mean(axis=1))
    if len(followed_m):
        merits += _LOYALTY * _alike(shapes_m, followed_m - followed_m[0])
    return np.argsort(_BARRED * barred - merits, kind="stable")


def _alike(first_m: Doubles, second_m: Doubles) -> Doubles:
    """One for the same path, and near zero for a different way."""
    apart_m2 = np.square(first_m - second_m)[..., ::4, :].sum(axis=-1).mean(axis=-1)
    alike: Doubles = np.exp(-apart_m2 / (2 * _ALIKE_M**2))
    return alike
