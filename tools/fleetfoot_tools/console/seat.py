"""One page's connection to one robot, and the lease that it may hold."""

import contextlib
import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from fleetfoot.client import Client, Control, RefusedError, Status, UnreachableError
from fleetfoot_tools.console.presence import Presence
from fleetfoot_tools.console.roster import Locate

REVIEW_S = 0.05
RENEW_S = 0.1

Job = Callable[["Seat"], object]


class Seat:
    """Does jobs in order on its own thread, which gives up the lease when the page goes quiet."""

    def __init__(
        self,
        locate: Locate,
        presence: Presence,
        stopped_s: Callable[[], float],
        on_loss: Callable[[str], None],
    ) -> None:
        """`stopped_s` is when this console last asked the robot to stop."""
        self.used_s = time.monotonic()
        self._locate = locate
        self._presence = presence
        self._stopped_s = stopped_s
        self._on_loss = on_loss
        self._client: Client | None = None
        self._control: Control | None = None
        self._status: Status | None = None
        self._acquired_s = self._renewed_s = -math.inf
        self._jobs: queue.SimpleQueue[tuple[Job, Future[object]] | None] = queue.SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="seat", daemon=True)
        self._thread.start()

    @property
    def holding(self) -> bool:
        return self._control is not None

    def submit(self, job: Job) -> Future[object]:
        self.used_s = time.monotonic()
        future: Future[object] = Future()
        self._jobs.put((job, future))
        return future

    def close(self) -> threading.Thread:
        """Jobs that have not begun are dropped. The thread ends once the lease is given up."""
        self._closed = True
        self._jobs.put(None)
        return self._thread

    # The rest is for jobs, on the seat's thread.

    @property
    def client(self) -> Client:
        self._client = self._client or Client(self._locate())
        return self._client

    def control(self, takeover: bool = False) -> Control:
        """Takes the lease if need be."""
        if self._control is None:
            if why := self._presence.why_let_go(None, time.monotonic()):
                raise RefusedError("not_now", why)
            self._acquired_s, self._status = time.monotonic(), None
            self._control = self.client.control(takeover).__enter__()
        return self._control

    def check_fresh(self, heard_s: float, limit_s: float) -> None:
        """The client stamps a command when it sends it, so the robot cannot see the wait here."""
        if not 0 <= (age_s := time.monotonic() - heard_s) <= limit_s:
            raise RefusedError("late", f"the command is {age_s:.2f} s old, over {limit_s} s")
        if heard_s < self._stopped_s():
            raise RefusedError("late", "the command was sent before the latest stop")

    def release(self) -> None:
        control, self._control = self._control, None
        if control is not None:
            control.__exit__()

    def _run(self) -> None:
        try:
            while not self._closed:
                entry = None
                with contextlib.suppress(queue.Empty):
                    entry = self._jobs.get(timeout=REVIEW_S if self.holding else None)
                self._review(renew=entry is None)
                if entry and not self._closed and entry[1].set_running_or_notify_cancel():
                    self._do(*entry)
        finally:
            self._hang_up()

    def _do(self, job: Job, future: Future[object]) -> None:
        try:
            result = job(self)
        except Exception as error:
            if isinstance(error, RefusedError) and error.code == "not_owner":
                self.release()
            elif isinstance(error, UnreachableError) and not self.holding:
                self._hang_up()
            future.set_exception(error)
        else:
            if isinstance(result, Status):
                self._status, self._renewed_s = result, time.monotonic()
            future.set_result(result)
        self.used_s = time.monotonic()

    def _review(self, *, renew: bool) -> None:
        if self._control is None:
            return
        now_s = time.monotonic()
        if self._stopped_s() > self._acquired_s:
            self.release()
        elif why := self._presence.why_let_go(self._status, now_s):
            self._lose(why)
        elif renew and not self._closed and now_s - self._renewed_s > RENEW_S:
            try:
                self._status, self._renewed_s = self._control.renew(), now_s
            except UnreachableError:
                self._lose("it does not answer")
            except RefusedError as refusal:
                if refusal.code != "late" and self._stopped_s() < self._acquired_s:
                    self._lose(str(refusal))

    def _lose(self, why: str) -> None:
        status = self._status
        self.release()
        if status and (status.mode in ("teleop", "autonomy") or _on_a_round(status)):
            self._on_loss(why)

    def _hang_up(self) -> None:
        self.release()
        client, self._client = self._client, None
        if client is not None:
            client.close()


def _on_a_round(status: Status) -> bool:
    return status.mission is not None and status.mission.under_way
