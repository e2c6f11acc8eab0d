"""Who does a run's jobs: this process, or a cluster."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Protocol

from typica.errors import InputError
from typica.evaluation.worker import Done, Job, Models, Worker


class Crew(Protocol):
    @property
    def size(self) -> int: ...

    def run(self, worker: Worker, jobs: Iterator[Job]) -> Iterator[tuple[Job, float | Done]]:
        """What `worker.do` yields for each job. A job is taken from `jobs` only when someone is free for it."""


class Alone:
    size = 1

    def run(self, worker: Worker, jobs: Iterator[Job]) -> Iterator[tuple[Job, float | Done]]:
        return ((job, event) for job in jobs for event in worker.do(job))


def crew_at(address: str | None, models: Models) -> AbstractContextManager[Crew]:
    if address is None:
        return nullcontext(Alone())
    if not find_spec("ray"):
        raise InputError("Sharing the work needs the ray extra; run 'pip install ray'.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local" or address.startswith(("127.", "localhost:")):
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, this keeps Ray on loopback
    from typica.evaluation.cluster import cluster_at

    return cluster_at(address, models)
