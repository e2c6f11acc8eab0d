"""Which columns of a table hold the prompts and the human text."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

from typica.corpus.records import CONVERSATIONS, Table, column_key
from typica.errors import InputError

PROMPTS = ("prompt", "instruction", "question", "query", "input", "source", "src", "context")
REFERENCES = (
    "reference", "completion", "continuation", "response", "answer", "output", "target", "tgt", "summary", "highlights",
)  # fmt: skip
# A prompt beside a reference, a reference beside a prompt, and alone a plain document.
TEXTS = ("text", "story", "article", "document", "content", "body", "dialogue")


class Layout(NamedTuple):
    prompt: tuple[str, ...]  # joined by blank lines; none for plain documents and conversations
    reference: str
    group: str | None

    def __str__(self) -> str:
        roles = {"prompt": "+".join(self.prompt), "human": self.reference, "group": self.group}
        return " ".join(f"{role}={column}" for role, column in roles.items() if column)


@dataclass(frozen=True)
class Columns:
    """The names that the user gave."""

    prompt: str | None = None
    reference: str | None = None
    text: str | None = None
    group: str | None = None

    @property
    def expected(self) -> list[str]:
        named = [column_key(name) for name in astuple(self) if name]
        return list(dict.fromkeys([*named, "prompt", "reference", *TEXTS, *PROMPTS, *REFERENCES, *CONVERSATIONS]))

    def find(self, table: Table) -> Layout:
        if self.text and (self.prompt or self.reference):
            raise InputError("A text column is cut into prompt and continuation; name it or those two, not both.")
        prompt, reference, text, group = (table.named(name) if name else None for name in astuple(self))
        if text or (not prompt and not reference and (text := table.first_of(CONVERSATIONS))):
            return Layout((), text, group)

        def free(usual: tuple[str, ...]) -> list[str]:
            found = [column for column in usual if column in table.columns and column not in (prompt, reference, group)]
            return found[:1] if usual[0] in found else found

        prompts = [prompt] if prompt else free(PROMPTS)
        references = [reference] if reference else free(REFERENCES)
        if not prompt and prompts == ["source"] and not reference and references != ["target"]:  # a text's origin
            prompts = []
        if references and not prompts:
            prompts = free(TEXTS)
        references = references or free(TEXTS)
        if not references:
            raise table.lacks("no column of human text, such as reference or text", "name it with --reference-column")
        if len(references) > 1:
            raise _ambiguous(table, references, "human text", "--reference-column")
        if len(prompts) > 1 and not _is_task_and_material(prompts):
            raise _ambiguous(table, prompts, "prompt", "--prompt-column")
        return Layout(tuple(prompts), references[0], group)


def _is_task_and_material(columns: list[str]) -> bool:
    return len(columns) == 2 and columns[0] in ("instruction", "question") and columns[1] in ("input", "context")


def _ambiguous(table: Table, columns: list[str], role: str, option: str) -> InputError:
    return InputError(f"In {table.name}, the {role} could be {' or '.join(columns)}; choose with {option}.")
