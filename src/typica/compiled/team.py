"""Run one kernel on several threads, which share its loops between them.

Every member runs the whole kernel. A loop written as

    for task in share(team, count):

hands each task to whoever asks first, and lets nobody out until all are done. So a helper that wakes late, or
never, delays no one. Numba's own `parallel=True` resets PyTorch's thread count and doesn't survive a fork.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, register_model
from numpy.typing import NDArray

from typica.compiled.jit import instruction, routine
from typica.compiled.lanes import address

MOST_MEMBERS = 32  # each helper is woken from Python, one after another
_TAKEN, _DONE = 0, 16  # a cache line or two apart
_PASSED, _BUSY = 0, 1


class Team(NamedTuple):
    """One member's view of the team. Tasks are numbered on from one loop to the next."""

    member: int
    size: int
    shared: NDArray[np.int64]  # tasks taken and tasks done, by anyone
    own: NDArray[np.int64]  # tasks in the loops that this member has left, and whether it holds one


@instruction
def _read(_: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(address(context, builder, counters, *args), "acquire", 8, typ=ir.IntType(64))

    return types.int64(counters, types.intp), emit


@instruction
def _advance(_: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add one to a counter if it still holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        counter, following = (address(context, builder, counters, *args[:2]), builder.add(args[2], args[2].type(1)))
        return builder.extract_value(builder.cmpxchg(counter, args[2], following, "acq_rel", "acquire"), 1)

    return types.boolean(counters, types.intp, types.int64), emit


@routine
def _take(team: Team, count: int) -> int:
    """The next free task of a loop over `count` tasks, or -1 once all of them are done."""
    shared, own = team.shared, team.own
    while own[_BUSY]:
        own[_BUSY] = not _advance(shared, _DONE, _read(shared, _DONE))
    first = own[_PASSED]
    while True:
        task = _read(shared, _TAKEN)
        if task >= first + count:
            break
        if _advance(shared, _TAKEN, task):
            own[_BUSY] = True
            return int(task - first)
    while _read(shared, _DONE) < first + count:
        pass
    own[_PASSED] = first + count
    return -1


class _Tasks(types.SimpleIteratorType):  # type: ignore[misc]
    """The Numba type of `share`'s result. A generator would need the heap."""

    def __init__(self, team: Any) -> None:
        self.fields = types.Tuple([team, types.intp])
        super().__init__(f"Tasks({team})", types.intp)


register_model(_Tasks)(lambda manager, tasks: manager[tasks.fields])


@instruction
def share(_: Any, team: Any, count: Any) -> Any:
    """This member's part of `range(count)`. The loop must run to its end."""
    tasks = _Tasks(team)
    return tasks(team, types.intp), lambda context, builder, _, args: context.make_tuple(builder, tasks.fields, args)


def _next_task(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    take = types.Dispatcher(_take)
    compiled = context.get_function(
        take, take.get_call_type(context.typing_context, tuple(signature.args[0].fields), {})
    )
    task = compiled(builder, cgutils.unpack_tuple(builder, args[0]))
    result.set_valid(builder.icmp_signed(">=", task, task.type(0)))
    result.yield_(task)


lower_builtin("iternext", _Tasks)(iternext_impl(RefType.UNTRACKED)(_next_task))


class _Helpers:
    """Threads that sleep until there is a kernel to join."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[..., None], tuple[Any, ...]]] = SimpleQueue()
        self.count = 0

    def hire(self, count: int) -> None:
        while self.count < count:
            self.count += 1
            threading.Thread(target=self._serve, name="typica-kernel", daemon=True).start()

    def _serve(self) -> None:
        while True:
            kernel, arguments = self.jobs.get()
            kernel(*arguments)
            del arguments  # or a sleeping helper would keep a model's weights alive


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.forget)


def team_size() -> int:
    """As many members as PyTorch has threads."""
    return min(torch.get_num_threads(), MOST_MEMBERS)


def run_together(kernel: Any, size: int, *arguments: object) -> None:
    """Run `kernel(team, *arguments)` on this thread and `size - 1` helpers. All its work must be in tasks."""
    shared = np.zeros(2 * _DONE, np.int64)
    if size > 1 and kernel.overloads:  # compiling is left to this thread, where Ctrl-C can stop it
        _helpers.hire(size - 1)
        for member in range(1, size):
            _helpers.jobs.put((kernel, (Team(member, size, shared, np.zeros(16, np.int64)), *arguments)))
    kernel(Team(0, size, shared, np.zeros(16, np.int64)), *arguments)
