import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import islice

from ._errors import ArbiterError
from ._gateway import RETRY_PAUSE, Gateway
from ._io import BlockingIo, run_blocking
from ._json import JsonObject

logger = logging.getLogger("agent_arbiter")

GIVE_UP_AFTER = 60.0
RENEW_EVERY = 3.0
FLUSH_WITHIN = 5.0
MOST_WAITING = 100_000
# Even events of the largest size fit one request.
BATCH = 50


class Outbox:
    """A thread that sends, in order, the events that no call waits for, and renews the leases of calls under way."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._waiting: deque[tuple[float, JsonObject]] = deque()
        self._leases: dict[Callable[[], JsonObject], float] = {}
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._failures = self._done = 0

    def put(self, event: JsonObject) -> None:
        with self._changed:
            if len(self._waiting) < MOST_WAITING:
                self._waiting.append((time.monotonic() + GIVE_UP_AFTER, event))
            self._wake()

    def keep_lease(self, renewal: Callable[[], JsonObject], time_left: float) -> None:
        with self._changed:
            # The first lease ends at the deadline, if that comes sooner.
            self._leases[renewal] = time.monotonic() + min(RENEW_EVERY, time_left / 2)
            self._wake()

    def end_lease(self, renewal: Callable[[], JsonObject]) -> None:
        with self._changed:
            self._leases.pop(renewal, None)

    def flush(self, within: float = FLUSH_WITHIN) -> None:
        """Waits until all that was put so far is sent, or an attempt has failed."""
        with self._changed:
            failures, goal = self._failures, self._done + len(self._waiting)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._done >= goal or self._failures > failures, within)

    def _wake(self) -> None:
        if self._thread is None:
            atexit.register(self.flush)
            self._thread = threading.Thread(target=self._run, name="arbiter-outbox", daemon=True)
            self._thread.start()
        self._changed.notify_all()

    def _run(self) -> None:
        io = BlockingIo()
        while True:
            with self._changed:
                now = time.monotonic()
                due = [renewal for renewal, at in self._leases.items() if at <= now][:BATCH]
                self._leases.update(dict.fromkeys(due, now + RENEW_EVERY))
                batch = list(islice(self._waiting, BATCH))
                if not due and not batch:
                    self._changed.wait(min(self._leases.values()) - now if self._leases else None)
                    continue
            # A renewal that fails is not repeated, since the next one follows.
            if due:
                self._send(io, [renewal() for renewal in due])
            if batch:
                self._deliver(io, batch)

    def _deliver(self, io: BlockingIo, batch: list[tuple[float, JsonObject]]) -> None:
        fault = self._send(io, [event for _, event in batch])
        if fault and fault.code == "invalid_input" and len(batch) > 1:
            # One event refuses its whole request, so each goes alone.
            for each in batch:
                if self._waiting[0] is each:
                    self._deliver(io, [each])
            return
        may_pass = fault is not None and fault.code == "unavailable"
        done = [event for until, event in batch if not may_pass or until < time.monotonic()]
        if fault and done:
            logger.warning("%d events were not delivered: %s", len(done), fault)
        with self._changed:
            for _ in done:
                self._waiting.popleft()
            self._done += len(done)
            self._failures += may_pass
            self._changed.notify_all()
        if may_pass:
            time.sleep(RETRY_PAUSE)

    def _send(self, io: BlockingIo, events: list[JsonObject]) -> ArbiterError | None:
        try:
            run_blocking(self._gateway.post(io, events))
        except ArbiterError as error:
            return error
        return None
