"""A site's floor plan, and ROS's `map_server` files: YAML, and the image that it names."""

import difflib
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Literal

import msgspec
import numpy as np
from PIL import Image

from fleetfoot.arrays import Doubles, Flags, Ints
from fleetfoot.errors import InputError
from fleetfoot.files import MAX_FILE_BYTES
from fleetfoot.site.planar import Placement, inverse

MAX_CELLS = 50_000_000
# What ROS's map savers write. Their own `free_thresh` may read the unknown grey as free.
_OCCUPIED_GREY, _UNKNOWN_GREY, _FREE_GREY = 0, 205, 254
_CLEAR = 3 * 255 + 1
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _MapFile(msgspec.Struct):
    image: str
    resolution: Annotated[float, msgspec.Meta(ge=0.005, le=1)]
    origin: tuple[float, float, float]
    occupied_thresh: _Share
    free_thresh: _Share
    negate: bool = False
    mode: Literal["trinary", "scale"] = "trinary"


@dataclass(frozen=True, eq=False)
class SiteMap:
    """Never changed once made. A cell that is neither free nor occupied is unknown."""

    free: Flags
    """[ix, iy]."""
    occupied: Flags
    cell_m: float
    origin: Placement
    """Site from the corner of cell [0, 0]."""

    def centres_m(self, cells: Ints) -> Doubles:
        """(n, 2) cells as points in the site frame."""
        return moved(self.origin, (cells + 0.5) * self.cell_m)

    def holds(self, layer: Flags, points_m: Doubles) -> Flags:
        """`free` or `occupied` at (..., 2) points in the site frame. False beyond the edge."""
        cells = np.floor(moved(inverse(self.origin), points_m) / self.cell_m).astype(np.intp)
        ix, iy = cells[..., 0], cells[..., 1]
        inside = (ix >= 0) & (iy >= 0) & (ix < layer.shape[0]) & (iy < layer.shape[1])
        found: Flags = inside & layer[ix * inside, iy * inside]
        return found

    def image(self, format: Literal["PNG", "PPM"] = "PNG") -> bytes:
        """In ROS's greys, with the highest y in the top row."""
        grey = np.full(self.free.shape, _UNKNOWN_GREY, np.uint8)
        grey[self.free], grey[self.occupied] = _FREE_GREY, _OCCUPIED_GREY
        content = io.BytesIO()
        Image.fromarray(grey.T[::-1]).save(content, format)
        return content.getvalue()


def moved(placement: Placement, points_m: Doubles) -> Doubles:
    """(..., 2) points given in a frame, in the coordinates that the frame is placed in."""
    cos, sin = np.cos(placement[2]), np.sin(placement[2])
    result: Doubles = points_m @ np.array([[cos, sin], [-sin, cos]]) + placement[:2]
    return result


def load_map(path: Path) -> SiteMap:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES or content.startswith((b"P5", b"P2", b"\x89PNG")):
            raise ValueError("give the map's small .yaml file, which names the image")
        spec = _checked(msgspec.yaml.decode(content, type=dict[str, object]))
        return _read_image(path.parent / spec.image, spec)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a usable map: {' '.join(str(error).split())}") from None


def map_from_image(content: bytes, cell_m: float, origin: Placement) -> SiteMap:
    """The reverse of `SiteMap.image`, for a map that came over the network."""
    try:
        return _read_image(io.BytesIO(content), _checked(_fields("map", cell_m, origin)))
    except ValueError as error:
        raise InputError(f"not a usable map: {error}") from None


def save_map(site_map: SiteMap, path: Path) -> None:
    """Write the YAML file `path`, and a PGM image of the same name. Neither is left in part."""
    image = path.with_suffix(".pgm")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: a map's name must end in .yaml")
    spec = msgspec.yaml.encode(_fields(image.name, site_map.cell_m, site_map.origin))
    drafts = {file: file.with_name(f".{file.name}.part") for file in (image, path)}
    try:
        for draft, content in zip(drafts.values(), (site_map.image("PPM"), spec), strict=True):
            with draft.open("wb") as out:
                out.write(content)
                out.flush()
                os.fsync(out.fileno())
        for file, draft in drafts.items():
            draft.replace(file)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _fields(image: str, cell_m: float, origin: Placement) -> dict[str, object]:
    return {
        "image": image,
        "mode": "trinary",
        "resolution": float(cell_m),
        "origin": [float(value) for value in origin],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }


def _checked(fields: dict[str, object]) -> _MapFile:
    for key in fields.keys() - _MapFile.__struct_fields__:
        # ROS ignores other keys, and so do we, unless one looks like a slip.
        if near := difflib.get_close_matches(key.lower(), _MapFile.__struct_fields__, 1, 0.8):
            raise ValueError(f"unknown key {key!r}; did you mean {near[0]!r}?")
    if isinstance(mode := fields.get("mode"), str):
        fields["mode"] = mode.lower()
    try:
        spec = msgspec.convert(fields, _MapFile, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
    if not all(abs(value) < 1e4 for value in spec.origin):
        raise ValueError(f"`origin` is {list(spec.origin)}; each must be within 10,000.")
    if spec.free_thresh > spec.occupied_thresh:
        raise ValueError("`free_thresh` must not be above `occupied_thresh`.")
    return spec


def _read_image(source: Path | IO[bytes], spec: _MapFile) -> SiteMap:
    try:
        with Image.open(source, formats=("PNG", "PPM", "BMP", "JPEG", "TIFF", "GIF")) as image:
            if image.width * image.height > MAX_CELLS:
                raise ValueError(f"it has more than {MAX_CELLS:,} pixels")
            if image.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits a channel")
            shades = _shades(image.transpose(Image.Transpose.ROTATE_270))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {spec.image!r}: {error}") from None
    grey = np.arange(256) if shades.itemsize == 1 else np.append(np.arange(_CLEAR) / 3, np.nan)
    occupancy = grey / 255 if spec.negate else 1 - grey / 255
    known = spec.negate | (grey != _UNKNOWN_GREY)
    free = (known & (occupancy < spec.free_thresh))[shades]
    occupied = (known & (occupancy > spec.occupied_thresh))[shades]
    if not free.any():
        raise ValueError("no cell is free. Check `negate` and `free_thresh`.")
    return SiteMap(free, occupied, spec.resolution, spec.origin)


def _shades(image: Image.Image) -> Ints:
    """Plain greys as bytes. Otherwise the sum of the colours, or `_CLEAR` where not opaque."""
    if image.mode == "L" and "transparency" not in image.info:
        return np.asarray(image)
    red, green, blue, alpha = map(np.asarray, image.convert("RGBA").split())
    return np.where(alpha == 255, np.add(red, green, dtype=np.uint16) + blue, _CLEAR)
