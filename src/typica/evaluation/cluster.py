"""Jobs on Ray actors that each load the models once: one for each GPU or, with none, for each machine."""

import logging
import re
import socket
import sys
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
import torch

import typica
from typica.errors import InputError, ModelError, TypicaError, first_line
from typica.evaluation.setup import identity
from typica.evaluation.worker import Done, Job, Models, Worker
from typica.models.model import Model
from typica.sampling.registry import OWN_RULES
from typica.storage import is_same
from typica.strategy import REGISTERED

_TRIES = 3  # of one job, and of starting one actor
_PATIENCE = 600  # seconds with no actor at work

_log = logging.getLogger("typica")


class _Hand:
    """A user's mistake is returned, since Ray would wrap it in a traceback."""

    def prepare(self, wanted: list[dict[str, Any] | None], rules: Any, threads: int) -> TypicaError | None:
        torch.set_num_threads(threads)
        OWN_RULES.update(rules[0])
        REGISTERED.update(rules[1])
        try:
            writer, judge, mauve = map(_loaded, wanted)
        except TypicaError as error:
            return ModelError(f"On a machine of the cluster: {error}")
        self.models, self.workers = Models(writer, judge or writer, mauve), dict[Any, Worker]()
        return None

    def do(self, assignment: list[Any], job: Job) -> list[Done] | TypicaError:
        (place,) = assignment  # in a list, so that Ray doesn't unpack it for every job
        if place not in self.workers:
            self.workers = {place: Worker(self.models, *ray.get(place))}
        try:
            return [event for event in self.workers[place].do(job) if isinstance(event, Done)]
        except TypicaError as error:
            return error


def _described(model: Model) -> dict[str, Any]:
    folder = Path(model.name).expanduser()
    return identity(model) | ({"name": str(folder.resolve())} if folder.is_dir() else {})


def _loaded(wanted: dict[str, Any] | None) -> Any:
    if wanted is None:
        return None
    model = typica.load(wanted["name"], precision=wanted["precision"])
    if not is_same(wanted, identity(model)):
        raise ModelError(f"{model.name} is another model than here; save this one where every machine reads it.")
    return model


class Cluster:
    """A lost actor's job goes to another, and a new actor starts wherever there is room."""

    def __init__(self, models: Models) -> None:
        judge = None if models.judge is models.writer else models.judge
        self.wanted = [_described(model) if model else None for model in (models.writer, judge, models.mauve)]
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        shapes = [{"num_gpus": 1, "num_cpus": 0} for node in nodes for _ in range(int(node.get("GPU", 0)))]
        shapes = shapes or [{"num_cpus": int(node["CPU"])} for node in nodes if node.get("CPU", 0) >= 1]
        if not shapes:
            raise InputError("The Ray cluster has no CPU or GPU to work with; add a machine.")
        self.size, self.failures = len(shapes), Counter[object]()
        self.shapes: dict[Any, dict[str, int]] = {}
        self.busy: dict[Any, tuple[Any, Job | None]] = {}  # by awaited result; with no job, it is starting
        self.idle: list[Any] = []
        for shape in shapes:
            self._hire(shape)

    def run(self, worker: Worker, jobs: Iterator[Job]) -> Iterator[tuple[Job, float | Done]]:
        assignment, lost = [ray.put((worker.task, worker.passages, worker.seed))], deque[Job]()
        upcoming = next(jobs, None)
        while upcoming or lost or any(job for _, job in self.busy.values()):
            while self.idle and (taken := lost.popleft() if lost else upcoming):
                upcoming = next(jobs, None) if taken is upcoming else upcoming
                actor = self.idle.pop()
                self.busy[actor.do.remote(assignment, taken)] = actor, taken
            if not (ready := ray.wait(list(self.busy), timeout=_PATIENCE)[0]):
                if not any(job for _, job in self.busy.values()):
                    _log.warning("Still waiting for a machine of the cluster to be free and load the model.")
                continue
            actor, job = self.busy.pop(ready[0])
            try:
                result = ray.get(ready[0])
            except ray.exceptions.RayError as error:
                self._replace(actor, job, error)
                lost.extend([job] if job else [])
                continue
            if isinstance(result, TypicaError):
                raise result
            self.idle.append(actor)
            if job:
                yield from ((job, event) for event in (*result, 1.0))

    def dismiss(self) -> None:
        for actor in self.shapes:
            ray.kill(actor)

    def _hire(self, shape: dict[str, int]) -> None:
        actor: Any = ray.remote(_Hand).options(**shape).remote()
        self.shapes[actor] = shape
        self.busy[actor.prepare.remote(self.wanted, (OWN_RULES, REGISTERED), shape["num_cpus"] or 1)] = actor, None

    def _replace(self, actor: Any, job: Job | None, error: Exception) -> None:
        cause = first_line(getattr(error, "cause", None) or error)
        self.failures[what := job and (job.key, *job.unwritten, *job.unscored)] += 1
        if self.failures[what] >= _TRIES * (1 if job else self.size):
            raise InputError(f"The cluster keeps failing ({cause}); check that each machine has Typica and the memory.")
        _log.warning("A worker was lost (%s); its work goes to another.", cause)
        ray.kill(actor)
        self._hire(self.shapes.pop(actor))


@contextmanager
def cluster_at(address: str, models: Models) -> Iterator[Cluster]:
    """A connection that the caller made already is used, and left open."""
    connects = not ray.is_initialized()
    if connects:
        own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
        try:
            if listening := re.fullmatch(r"(?:ray://)?(.+):(\d+)", address):  # Ray would knock for many minutes
                socket.create_connection((listening[1].strip("[]"), int(listening[2])), timeout=10).close()
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
        except Exception as error:  # a bad address, no answer, or another version
            raise InputError(f"Ray can't be reached at {address} ({first_line(error)}); check the address.") from error
    for module in {sys.modules.get(rule.function.__module__) for rule in OWN_RULES.values()} - {None}:
        ray.cloudpickle.register_pickle_by_value(module)  # a plug-in's file is on this machine only
    try:
        cluster = Cluster(models)
        try:
            yield cluster
        finally:
            cluster.dismiss()
    finally:
        if connects:
            ray.shutdown()
