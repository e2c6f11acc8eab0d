"""The tasks that `compare` takes, each of which has options of its own."""

from collections.abc import Mapping

from typica.errors import InputError

TASKS = ("generate", "infill")


def refuse_unused(task: str, of_infill: Mapping[str, object], of_generate: Mapping[str, object]) -> None:
    if task not in TASKS:
        raise InputError(f"task must be one of {', '.join(TASKS)}, not {task!r}.")
    other, options = ("generate", of_generate) if task == "infill" else ("infill", of_infill)
    if name := next((name for name, value in options.items() if value), None):
        raise InputError(f"{name} is for the task {other}, not {task}; leave it out, or change the task.")
