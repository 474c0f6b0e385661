"""A log's MCAP metadata record: plain text that any MCAP tool can show."""

import msgspec

from fleetfoot.runtime.journal_records import FORMAT, Setup

_JSON_KEYS = ("descriptor", "settings", "versions", "circles", "weights")


class Header(msgspec.Struct, frozen=True, omit_defaults=True):
    setup: Setup
    start_ns: int
    """Unix time of the opening snapshot."""
    incident: str | None = None
    """What caused it, if this is a clip."""

    def as_text(self) -> dict[str, str]:
        own = msgspec.to_builtins(self)
        return {
            key: msgspec.json.encode(value).decode() if key in _JSON_KEYS else str(value)
            for key, value in {"format": FORMAT, **own.pop("setup"), **own}.items()
        }

    @classmethod
    def from_text(cls, text: dict[str, str]) -> "Header":
        """Raises msgspec.DecodeError."""
        setup = {k: msgspec.json.decode(v) if k in _JSON_KEYS else v for k, v in text.items()}
        return msgspec.convert({**text, "setup": setup}, cls, strict=False)
