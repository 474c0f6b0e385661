"""The console's end of one WebSocket. A page opens two, so that no map is ever ahead of a stop."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Awaitable, Coroutine
from functools import partial

import msgspec
from aiohttp import WSMsgType, web

from fleetfoot.client import RefusedError, UnreachableError
from fleetfoot.errors import InputError
from fleetfoot_tools.console.orders import AnyOrder
from fleetfoot_tools.console.presence import Presence
from fleetfoot_tools.console.queries import AnyQuery
from fleetfoot_tools.console.roster import Roster
from fleetfoot_tools.console.seat import Seat
from fleetfoot_tools.console.stopping import Stopper

log = logging.getLogger(__name__)
TICK_S = 0.05
IDLE_S = 30.0
"""After which an unused seat's connections are closed."""


class Message(msgspec.Struct, kw_only=True, tag=str.lower):
    id: int = 0


class Alive(Message, kw_only=True):
    heard_s: float
    focused: bool


class Stop(Message, kw_only=True):
    robot: str | None = None
    """None is every robot."""


class GiveUp(Message):
    """On the stops that are still unconfirmed."""


class Fleet(Message):
    pass


_decode = msgspec.json.Decoder(Alive | Stop | GiveUp | Fleet | AnyOrder | AnyQuery).decode


class Line:
    def __init__(self, socket: web.WebSocketResponse, roster: Roster, stopper: Stopper) -> None:
        self.socket = socket
        self._roster = roster
        self._stopper = stopper
        self._presence = Presence()
        self._seats: dict[str, Seat] = {}
        self._losses: dict[str, str] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self, *, ticking: bool) -> None:
        """Until the page goes, and every lease that it held has been given up."""
        if ticking:
            self._spawn(self._tick())
        try:
            async for frame in self.socket:
                if frame.type is WSMsgType.TEXT:
                    self._hear(frame.data)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.to_thread(_join, [seat.close() for seat in self._seats.values()])

    def _hear(self, text: str) -> None:
        try:
            message = _decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            self._spawn(self._send({"id": _id_in(text), "code": "invalid", "reason": str(error)}))
            return
        now_s = time.monotonic()
        match message:
            case Alive():
                self._presence.hear(message.heard_s, message.focused, now_s)
            case GiveUp():
                self._stopper.give_up()
            case Fleet():
                rows, trouble = self._roster.rows(now_s), self._roster.registry_trouble
                fleet = {"rows": rows, "registry_trouble": trouble}
                self._spawn(self._send({"id": message.id, "result": fleet}))
            case Stop():
                robots = self._roster.everyone() if message.robot is None else [message.robot]
                self._spawn(self._answer(message.id, self._stopper.stop(robots)))
            case _:
                done = self._seat(message.robot, now_s).submit(message.run)
                self._spawn(self._answer(message.id, asyncio.wrap_future(done)))

    def _seat(self, robot: str, now_s: float) -> Seat:
        for name, seat in list(self._seats.items()):
            if not seat.holding and now_s - seat.used_s > IDLE_S:
                self._seats.pop(name).close()
        if robot not in self._seats:
            self._seats[robot] = Seat(
                partial(self._roster.locate, robot),
                self._presence,
                partial(self._stopper.asked_s, robot),
                partial(self._losses.__setitem__, robot),
            )
        return self._seats[robot]

    async def _answer(self, id: int, outcome: Awaitable[object]) -> None:
        try:
            reply = {"result": await outcome}
        except RefusedError as refusal:
            reply = {"code": refusal.code, "reason": str(refusal)}
        except UnreachableError as error:
            reply = {"code": "unreachable", "reason": str(error)}
        except InputError as error:
            reply = {"code": "invalid", "reason": str(error)}
        except Exception:
            log.exception("A request from the page failed")
            reply = {"code": "internal", "reason": "an error in the console; see its terminal"}
        await self._send({"id": id, **reply})

    async def _tick(self) -> None:
        told = None
        while True:
            now_s = time.monotonic()
            unconfirmed = self._stopper.unconfirmed(now_s)
            tick = {
                "clock_s": now_s,
                "held": [robot for robot, seat in self._seats.items() if seat.holding],
                "lost": {robot: self._losses.pop(robot) for robot in list(self._losses)},
                "unconfirmed": None if unconfirmed == told else unconfirmed,
            }
            told = unconfirmed
            await self._send(tick)
            await asyncio.sleep(TICK_S)

    async def _send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):
            await self.socket.send_str(msgspec.json.encode(message).decode())

    def _spawn(self, job: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class _Numbered(msgspec.Struct):
    id: int = 0


def _id_in(text: str) -> int:
    try:
        return msgspec.json.decode(text, type=_Numbered).id
    except (msgspec.DecodeError, RecursionError):
        return 0


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        thread.join()
