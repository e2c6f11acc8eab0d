"""Cut a request into batches that fit in memory."""

from collections.abc import Iterator
from typing import NamedTuple

from typica.decoding.request import Opening, Request
from typica.errors import InputError
from typica.models.hardware import free_bytes, in_words
from typica.models.model import Model

CPU_ROWS, ACCELERATOR_ROWS = 64, 256  # more rows than these are no faster
CPU_BYTES = 2 * 2**30
_SORTED_TOGETHER = 256  # prompts: enough to find like lengths, few enough that results keep coming in order


class Share(NamedTuple):
    """Some of a prompt's samples."""

    opening: Opening
    samples: range


def memory_budget(model: Model) -> int:
    half = free_bytes(model.device) // 2
    return min(half, CPU_BYTES) if model.device.type == "cpu" else half


def batches(request: Request) -> Iterator[list[Share]]:
    """Prompts of like length go together, and a prompt's samples stay together where they fit."""
    model = request.model
    most_rows, budget = CPU_ROWS if model.device.type == "cpu" else ACCELERATOR_ROWS, memory_budget(model)

    def cost(opening: Opening, rows: int) -> int:
        return model.network.bytes_for(opening.context, rows=rows, steps=request.max_new_tokens)

    least = request.rows if request.strategy.search else 1  # a search's rows can't be parted
    if request.openings:
        refuse_too_large(model, cost(max(request.openings, key=_length), least))
    for start in range(0, len(request.openings), _SORTED_TOGETHER):
        batch: list[Share] = []
        rows = 0
        for opening in sorted(request.openings[start : start + _SORTED_TOGETHER], key=_length):
            # With padding, every row costs what the longest does.
            fixed, per_row, done = cost(opening, 0), cost(opening, 1) - cost(opening, 0), 0
            while done < request.rows:
                spent = (len(batch) + 1) * fixed + rows * per_row
                room = min(most_rows - rows, (budget - spent) // max(per_row, 1))
                if room < least and batch:
                    yield batch
                    batch, rows = [], 0
                    continue
                taken = min(max(room, least), request.rows - done)
                batch.append(Share(opening, range(done, done + taken)))
                rows, done = rows + taken, done + taken
        yield batch


def refuse_too_large(model: Model, needed: int) -> None:
    if needed > (free := free_bytes(model.device)):
        raise InputError(
            f"One text of this length needs {in_words(needed)} with {model.name}, and {in_words(free)} is free; "
            "use a shorter prompt, fewer new tokens or a narrower beam."
        )


def _length(opening: Opening) -> int:
    return len(opening.context.tokens) + len(opening.context.source)
