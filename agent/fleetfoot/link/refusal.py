"""Why a request was turned down."""

from __future__ import annotations

from typing import Literal

Code = Literal[
    "malformed",
    "version",
    "rate",
    "revoked",
    "wrong_robot",
    "late",
    "replayed",
    "owned",
    "not_owner",
    "not_now",
    "no_such_log",
    "internal",
    "invalid",
    "forbidden",
    "conflict",
    "not_found",
    "unavailable",
]


class RefusedError(Exception):
    """The robot did not do it. `code` is for programs and the message is for people."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code: Code = code
