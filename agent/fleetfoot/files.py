"""The one reader of the TOML files that users write. It reports every problem at once."""

import difflib
import math
import reprlib
from collections.abc import Callable, Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec

from fleetfoot.errors import InputError

MAX_FILE_BYTES = 256 * 1024
MAX_PROBLEMS_SHOWN = 40

Table = TypeVar("Table", bound=msgspec.Struct)

_UNUSABLE: Any = object()
_WANTED = {float: "a number", int: "a whole number", str: "text in quotes", bool: "true or false"}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def read_toml(
    path: Path,
    kind: type[Table],
    *,
    schema: int | None = None,
    check: Callable[[Table], Iterable[str]] | None = None,
    error: type[InputError] = InputError,
) -> Table:
    """Read a file as `kind`, or raise `error` with one line. See `convert` for the options."""
    return parse_toml(
        read_small(path, error), kind, source=str(path), schema=schema, check=check, error=error
    )


def read_small(path: Path, error: type[InputError] = InputError) -> bytes:
    """No more of a file than it takes to see that it is over the limit."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as cause:
        raise error(f"{path}: {cause.strerror}") from None


def parse_toml(
    content: bytes,
    kind: type[Table],
    *,
    source: str,
    schema: int | None = None,
    check: Callable[[Table], Iterable[str]] | None = None,
    error: type[InputError] = InputError,
) -> Table:
    """The same for a file's bytes, wherever they came from."""
    table = toml_table(content, source, error)
    return convert(table, kind, source=source, schema=schema, check=check, error=error)


def toml_table(content: bytes, source: str, error: type[InputError] = InputError) -> dict[str, Any]:
    if len(content) > MAX_FILE_BYTES:
        raise error(f"{source}: larger than the limit of {MAX_FILE_BYTES // 1024} KiB")
    try:
        table: dict[str, Any] = msgspec.toml.decode(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise error(f"{source}: not UTF-8 text; save it as UTF-8") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as cause:
        raise error(f"{source}: not valid TOML: {cause}") from None
    return table


def convert(
    table: dict[str, Any],
    kind: type[Table],
    *,
    source: str,
    schema: int | None = None,
    check: Callable[[Table], Iterable[str]] | None = None,
    error: type[InputError] = InputError,
) -> Table:
    """Build `kind` from plain data, or raise `error` with every problem on one line.

    `schema` is the newest value of the `schema` key that this program knows. `check` yields
    cross-field problems; it runs whenever the types are right, even if a value is out of bounds.
    A `msgspec.Meta` description, such as a unit, is added to the message for its field.
    """
    found = table.get("schema")
    if schema is not None and isinstance(found, int | float) and found > schema:
        raise error(
            f"{source}: schema = {found} is newer than this release reads ({schema}); "
            "upgrade Fleetfoot"
        )
    reader = _Reader()
    result = reader.read(table, kind, "")
    problems = reader.problems
    if check is not None and result is not _UNUSABLE:
        problems += check(result)
    if len(problems) > MAX_PROBLEMS_SHOWN:
        problems[MAX_PROBLEMS_SHOWN:] = [f"and {len(problems) - MAX_PROBLEMS_SHOWN} more"]
    if problems:
        raise error(f"{source}: {' | '.join(problems)}")
    return cast(Table, result)


def problem(field: str, value: object, allowed: str) -> str:
    """The wording of one problem. The value is shortened and its control characters escaped."""
    shown = reprlib.repr(list(value) if isinstance(value, tuple) else value)
    return f"{field} = {shown}: {allowed}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest right word as a question, or else all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"


class _Reader:
    """Walks data beside its type, because msgspec alone stops at the first problem."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    def refuse(self, field: str, value: object, allowed: str) -> Any:
        self.problems.append(problem(field, value, allowed))
        return _UNUSABLE

    def read(self, value: Any, kind: Any, field: str) -> Any:
        origin, parts = get_origin(kind), get_args(kind)
        if origin is Annotated:
            return self._bounded(value, kind, field)
        if origin in (Union, UnionType) and len(parts) == 2 and parts[1] is NoneType:
            return None if value is None else self.read(value, parts[0], field)
        if origin is Literal:
            return self._choice(value, parts, field)
        if origin in (tuple, list):
            return self._array(value, origin, parts, field)
        if origin is dict and isinstance(value, dict):
            items = {
                key: self.read(item, parts[1], f"{field}.{key}") for key, item in value.items()
            }
            return _UNUSABLE if _UNUSABLE in items.values() else items
        if origin is None and isinstance(kind, type) and issubclass(kind, msgspec.Struct):
            return self._table(value, kind, field)
        return self._scalar(value, kind, field)

    def _scalar(self, value: Any, kind: Any, field: str) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return self.refuse(field, value, "must be finite")
        if kind is int and isinstance(value, float) and value.is_integer():
            return int(value)
        try:
            return msgspec.convert(value, kind)
        except (msgspec.ValidationError, OverflowError) as cause:
            allowed = f"must be {_WANTED[kind]}" if kind in _WANTED else str(cause)
            return self.refuse(field, value, allowed)

    def _choice(self, value: Any, choices: tuple[Any, ...], field: str) -> Any:
        for choice in choices:
            if str(value).strip().lower() == str(choice).lower():
                return choice
        return self.refuse(field, value, f"must be one of {', '.join(map(str, choices))}")

    def _bounded(self, value: Any, kind: Any, field: str) -> Any:
        inner, meta, *_ = get_args(kind)
        if isinstance(value, list | tuple | str):
            if meta.max_length is not None and len(value) > meta.max_length:
                return self.refuse(field, value, f"length must be at most {meta.max_length}")
            if meta.min_length is not None and len(value) < meta.min_length:
                return self.refuse(field, value, f"length must be at least {meta.min_length}")
        result = self.read(value, inner, field)
        if isinstance(result, int | float | str):
            try:
                msgspec.convert(result, kind)
            except msgspec.ValidationError:
                self.refuse(field, value, _allowed_by(meta))
        return result

    def _array(self, value: Any, origin: Any, parts: tuple[Any, ...], field: str) -> Any:
        any_length = origin is list or parts[-1] is Ellipsis
        if not isinstance(value, list | tuple):
            hint = f"; head each table with [[{field}]]" if isinstance(value, dict) else ""
            size = "" if any_length else f" of {len(parts)} values"
            return self.refuse(field, value, f"must be a list{size}{hint}")
        if not any_length and len(value) != len(parts):
            return self.refuse(field, value, f"must be a list of {len(parts)} values")
        items = [
            self.read(item, parts[0 if any_length else index], f"{field}[{index}]")
            for index, item in enumerate(value)
        ]
        return _UNUSABLE if _UNUSABLE in items else origin(items)

    def _table(self, value: Any, kind: type[msgspec.Struct], field: str) -> Any:
        if not isinstance(value, dict):
            return self.refuse(field, value, "must be a table")
        prefix = f"{field}." if field else ""
        members = {member.encode_name: member for member in msgspec.structs.fields(kind)}
        values: dict[str, Any] = {}
        for key, item in value.items():
            member = members.get(key) or members.get(key.lower())
            if member is None:
                shown = reprlib.repr(key)[1:-1]
                self.problems.append(f"{prefix}{shown}: unknown key, {suggest(key, members)}")
            elif member.name in values:
                self.refuse(prefix + key, item, f"{member.encode_name} is given twice")
            else:
                values[member.name] = self.read(item, member.type, prefix + member.encode_name)
        for key, member in members.items():
            if member.required and member.name not in values:
                self.problems.append(f"{prefix}{key}: missing")
                values[member.name] = _UNUSABLE
        if _UNUSABLE in values.values():
            return _UNUSABLE
        try:
            return kind(**values)
        except ValueError as cause:  # From the table's own __post_init__.
            self.problems.append(f"{field or 'file'}: {cause}")
            return _UNUSABLE


def _allowed_by(meta: msgspec.Meta) -> str:
    bounds = [
        f"{words} {getattr(meta, name):g}"
        for name, words in _BOUNDS.items()
        if getattr(meta, name) is not None
    ]
    if bounds:
        return f"must be {' and '.join(bounds)} {meta.description or ''}".rstrip()
    return f"must be {meta.description}" if meta.description else f"must match {meta.pattern}"
