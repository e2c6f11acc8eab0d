"""One thread that does all model work in turn, so that the server stays free to save."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from typica.errors import TypicaError, first_line

if TYPE_CHECKING:
    from typica.models.model import Model

MOST_JOBS = 8  # running and waiting

Event = dict[str, Any]
Work = Callable[["Model"], Iterator[Event | None]]  # None only marks a place where it can be stopped

_log = logging.getLogger("typica")


class BusyError(TypicaError):
    """The queue is full."""


@dataclass(eq=False)
class Job:
    work: Work
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    mailbox: asyncio.Queue[Event | None] = field(default_factory=asyncio.Queue)
    is_cancelled: bool = False

    def post(self, event: Event | None) -> None:
        """None ends the events."""
        with suppress(RuntimeError):  # the server has stopped
            self.loop.call_soon_threadsafe(self.mailbox.put_nowait, event)

    async def events(self) -> AsyncIterator[Event]:
        while (event := await self.mailbox.get()) is not None:
            yield event


class Jobs:
    """The model is loaded by the first job, so a studio that only serves raters never needs it."""

    def __init__(self, load: Callable[[], "Model"]) -> None:
        self.load, self.queue, self.changed = load, deque[Job](), threading.Condition()
        self.model: Model | None = None
        threading.Thread(target=self._serve, name="typica-model", daemon=True).start()

    def submit(self, work: Work) -> Job:
        job = Job(work)
        with self.changed:
            if len(self.queue) >= MOST_JOBS:
                raise BusyError(f"The model has {MOST_JOBS} requests to answer already; ask again in a moment.")
            if self.model is None or self.queue:
                job.post({"status": "Loading the model" if self.model is None else "Waiting for the model"})
            self.queue.append(job)
            self.changed.notify()
        return job

    def cancel(self, job: Job) -> None:
        with self.changed:
            job.is_cancelled = True
            if job in self.queue and job is not self.queue[0]:
                self.queue.remove(job)

    def _serve(self) -> None:
        while True:
            with self.changed:
                job = self.changed.wait_for(lambda: self.queue)[0]
            try:
                self._do(job)
            except TypicaError as error:
                job.post({"error": str(error)})
            except Exception as error:  # the next job must still be served
                _log.error("The model's work failed with %s: %s.", type(error).__name__, first_line(error))
                job.post({"error": f"The model's work failed ({first_line(error)}); try again."})
            with self.changed:
                self.queue.popleft()
            job.post(None)

    def _do(self, job: Job) -> None:
        self.model = self.model or self.load()
        if job.is_cancelled:
            return
        job.post({"status": ""})
        for event in job.work(self.model):
            if job.is_cancelled:
                return
            if event is not None:
                job.post(event)
