"""Serves the page's files and its WebSockets."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from aiohttp import web

from fleetfoot.errors import InputError
from fleetfoot.link.settings import split_address
from fleetfoot_tools.console.access import Access, add_headers
from fleetfoot_tools.console.line import Line
from fleetfoot_tools.console.roster import Roster
from fleetfoot_tools.console.stopping import Stopper

PAGE = Path(__file__).with_name("page")
# Not `mimetypes`, which on Windows takes whatever an installer left in the registry.
TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
MAX_MESSAGE_BYTES = 2**20
PING_S = 10.0


@contextlib.asynccontextmanager
async def serving(roster: Roster, access: Access) -> AsyncIterator[str]:
    """Yields the link to open. Leaving gives up every lease."""
    stopper = Stopper(roster)
    sockets: set[web.WebSocketResponse] = set()
    files = {path.name: path for path in PAGE.iterdir() if path.suffix in TYPES}

    async def page(request: web.Request) -> web.Response:
        if (path := files.get(request.match_info["name"] or "index.html")) is None:
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=TYPES[path.suffix])

    async def line(request: web.Request) -> web.WebSocketResponse:
        control = request.match_info["line"] == "control"
        socket = web.WebSocketResponse(
            timeout=1.0, heartbeat=PING_S, compress=not control, max_msg_size=MAX_MESSAGE_BYTES
        )
        await socket.prepare(request)
        sockets.add(socket)
        try:
            await Line(socket, roster, stopper).serve(ticking=control)
        finally:
            sockets.discard(socket)
        return socket

    async def hang_up(_: web.Application) -> None:
        await asyncio.gather(*(socket.close() for socket in list(sockets)))

    async def add_slash(request: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{access.token}/")

    app = web.Application(middlewares=[access.check])
    app.router.add_get("/{token}", add_slash)
    app.router.add_get("/{token}/{line:control|data}", line)
    app.router.add_get("/{token}/{name:[^/]*}", page)
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(hang_up)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5.0)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *split_address(access.listen), ssl_context=access.tls).start()
        except OSError as error:
            raise InputError(f"Cannot listen on {access.listen}: {error.strerror}") from None
        yield access.url(runner.addresses[0][1])
    finally:
        await runner.cleanup()
        stopper.give_up()


def serve(
    roster: Roster,
    access: Access,
    announce: Callable[[str], None],
) -> None:
    """Until Ctrl-C or SIGTERM."""

    async def run() -> None:
        async with serving(roster, access) as url:
            announce(url)
            while not signals:
                await asyncio.sleep(0.1)

    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    with roster:
        asyncio.run(run())
