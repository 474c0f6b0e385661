"""The weights format: NAME.onnx holds a network, and NAME.json describes and checks it.

Nothing in either file is run as Python. A manifest with no network beside it, such as a
recalibration, applies to the shipped network that it names by checksum.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

FORMAT = 1
SHIPPED = Path(__file__).parent / "shipped"


class ModelError(ValueError):
    """Weights or a device that cannot be used. The message is one line that names the cause."""


class Port(msgspec.Struct, frozen=True):
    dtype: str
    shape: tuple[int, ...]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    checksum: str = ""
    """SHA-256 of every other field, and so of the network too."""
    network_sha256: str
    module: str
    """The torch class, as "module:Class". It is built from `config` to run on a GPU."""
    inputs: dict[str, Port]
    outputs: tuple[str, ...]
    config: dict[str, Any]
    extras: dict[str, Any]


@dataclass(frozen=True)
class Weights:
    manifest: Manifest
    network: bytes = field(repr=False, compare=False)
    path: Path

    def __hash__(self) -> int:
        return hash(self.checksum)

    @property
    def checksum(self) -> str:
        return self.manifest.checksum

    @property
    def config(self) -> dict[str, Any]:
        return self.manifest.config

    @property
    def extras(self) -> dict[str, Any]:
        return self.manifest.extras


def save(
    folder: Path,
    name: str,
    module: Any,
    example_inputs: Mapping[str, Any],
    output_names: Sequence[str],
    config: Mapping[str, Any],
    extras: Mapping[str, Any],
    *,
    half: bool = False,
) -> Weights:
    """Export a torch module, and check that both ways of running the export agree with it.

    `type(module)(**config)` must build the same architecture. `example_inputs` are the arguments of
    `forward` in order, and fix their shapes. `half` stores parameters in 16 bits.
    """
    from fleetfoot_models import export

    network, inputs = export.to_onnx(module, example_inputs, output_names, half)
    manifest = _sealed(
        Manifest(
            name=name,
            network_sha256=hashlib.sha256(network).hexdigest(),
            module=f"{type(module).__module__}:{type(module).__qualname__}",
            inputs=inputs,
            outputs=tuple(output_names),
            config=dict(config),
            extras=dict(extras),
        )
    )
    weights = Weights(manifest, network, folder / f"{name}.json")
    export.verify(weights, module, example_inputs, half)
    _write(weights)
    return weights


def save_extras(folder: Path, weights: Weights, extras: Mapping[str, Any]) -> Weights:
    """Store other extras, such as a new calibration, for the same network."""
    manifest = _sealed(msgspec.structs.replace(weights.manifest, extras=dict(extras)))
    changed = Weights(manifest, weights.network, folder / weights.path.name)
    # With its own copy of the network, a calibration outlives an upgrade of the shipped one.
    _write(changed)
    return changed


def load(name: str, folder: str | Path | None = None) -> Weights:
    """A model from the user's folder if it is there, or else the shipped one."""
    own = folder is not None and name in names_in(Path(folder))
    path = (Path(folder) if folder is not None and own else SHIPPED) / f"{name}.json"
    manifest = _manifest(path)
    if manifest.name != name:
        raise ModelError(f"{path}: these are the weights of {manifest.name!r}, not of {name!r}")
    source = path.with_suffix(".onnx")
    borrowed = not source.exists() and (SHIPPED / source.name).exists()
    network = _read(SHIPPED / source.name if borrowed else source)
    if hashlib.sha256(network).hexdigest() != manifest.network_sha256:
        if borrowed:
            raise ModelError(f"{source}: missing, and {path.name} is not for the shipped network")
        raise ModelError(f"{source}: the checksum is wrong; {_remedy(path)}")
    return Weights(manifest, network, path)


def names_in(folder: Path) -> list[str]:
    """The models in a user's folder. A folder with none is a mistake, not a wish for ours."""
    if not folder.is_dir():
        cause = "give the folder, not a file in it" if folder.exists() else "no such folder"
        raise ModelError(f"weights {folder}: {cause}")
    # Either file of a pair counts, so that half a copy is refused rather than passed over.
    names = {path.stem for path in folder.glob("[!.]*.onnx")}
    names |= {path.stem for path in SHIPPED.glob("*.json") if (folder / path.name).exists()}
    if not names:
        raise ModelError(f"weights {folder}: holds no model; give the --out of `fleetfoot train`")
    return sorted(names)


def _manifest(path: Path) -> Manifest:
    try:
        plain = msgspec.json.decode(_read(path).decode("utf-8-sig"), type=dict[str, Any])
        found = plain.get("format")
        if isinstance(found, int) and found > FORMAT:
            raise ModelError(
                f"{path}: format {found} is newer than this release reads ({FORMAT}); "
                "upgrade Fleetfoot"
            )
        manifest = msgspec.convert(plain, Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ModelError(f"{path}: not a weights manifest ({error}); {_remedy(path)}") from None
    if _sealed(manifest).checksum != manifest.checksum:
        raise ModelError(f"{path}: the checksum is wrong; {_remedy(path)}")
    return manifest


def _sealed(manifest: Manifest) -> Manifest:
    """As it will read back from JSON, with its checksum."""
    blank = msgspec.structs.replace(manifest, checksum="")
    text = msgspec.json.encode(blank, enc_hook=lambda array: array.tolist())
    stored = msgspec.json.decode(text, type=Manifest)
    digest = hashlib.sha256(msgspec.json.encode(stored, order="sorted")).hexdigest()
    return msgspec.structs.replace(stored, checksum=digest)


def _remedy(path: Path) -> str:
    return "reinstall Fleetfoot" if path.parent == SHIPPED else "copy or train these weights again"


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}; {_remedy(path)}") from None


def _write(weights: Weights) -> None:
    weights.path.parent.mkdir(parents=True, exist_ok=True)
    manifest = msgspec.json.format(msgspec.json.encode(weights.manifest), indent=1) + b"\n"
    for suffix, content in ((".onnx", weights.network), (".json", manifest)):
        draft = weights.path.with_suffix(f"{suffix}.part")
        draft.write_bytes(content)
        draft.replace(weights.path.with_suffix(suffix))
