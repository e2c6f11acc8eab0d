"""Choose the task that a model and a corpus call for, and draw passages that don't overlap."""

import math
import random
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from typica.corpus.chat import Messages
from typica.corpus.examples import Corpus, Example
from typica.corpus.pairs import check_template, joined, templated
from typica.corpus.skips import Skips
from typica.defaults import DEFAULT_NEW_TOKENS
from typica.errors import InputError
from typica.evaluation.task import Passage, Task, lead_tokens
from typica.models.model import Model

MODES = ("auto", "continuation", "reply")
FEWEST_PASSAGES, FEWEST_GROUPS = 4, 5
_CONTIGUOUS_BLOCKS = 10
_LENGTHS = (128, 64, 32, 16, 8)  # of continuations: the first that half of the texts reach
_SLACK = 1.25  # characters set aside for a passage, over what its tokens take on average
_SENTENCE_START = re.compile(r"(?:[.!?][\"'”’)]?\s+|\n\s*)(?=[\"'“‘(]?[^\W\da-z_])|[。！？]")  # noqa: RUF001
_WORD_END = re.compile(r"(?s).*\S(?=\s)")


class Drawn(NamedTuple):
    passages: list[Passage]
    notes: list[str]


class _Span(NamedTuple):
    example: Example
    number: int  # of the example
    start: int
    end: int


def choose_task(
    model: Model, corpus: Corpus, *, mode: str, chat: bool, new_tokens: int | None, prompt_tokens: int | None
) -> Task:
    if mode not in MODES:
        raise InputError(f"mode must be one of {', '.join(MODES)}, not {mode!r}.")
    if any(isinstance(example.prompt, list) for example in corpus.examples):
        chat = True
    if chat and not getattr(model.codec.tokenizer, "chat_template", None):
        raise InputError(
            f"{model.name} has no chat template, which conversations need; use an instruction-tuned model."
        )
    answers = chat or model.codec.has_encoder
    replies = mode == "reply" or (mode == "auto" and answers)
    document = next((example for example in corpus.examples if example.prompt is None), None)
    if document and (replies or answers):
        raise InputError(
            f"{document.place} is a plain document, which only a causal model without chat continues; "
            "give prompts with their references, or name their columns."
        )
    if new_tokens is None and not replies:
        usual = statistics.median(_token_count(model, example.text[:4000]) for example in _spread(corpus))

        def needed(length: int) -> int:
            return length + ((prompt_tokens or length // 4) if document else 0)

        new_tokens = next(
            (length for length in _LENGTHS if needed(length) <= min(usual, model.window - 2)), _LENGTHS[-1]
        )
        prompt_tokens = prompt_tokens or new_tokens // 4
    task = Task(replies, chat, new_tokens or min(DEFAULT_NEW_TOKENS, model.window // 2), prompt_tokens or 32)
    asked = drawn_tokens(model, task) + (task.prompt_tokens if document else 0)
    if asked > model.window:
        raise InputError(f"A passage would take {asked} tokens, and {model.name} holds {model.window}; ask for fewer.")
    return task


def drawn_tokens(model: Model, task: Task) -> int:
    """One more than is counted: it shows whether a reply was over, and has the model read the last that counts."""
    return len(lead_tokens(model)) + task.new_tokens + 1


def draw_passages(
    model: Model, corpus: Corpus, task: Task, *, limit: int, seed: int, template: str | None, half: int | None = None
) -> Drawn:
    """Groups give a passage each in turn. A larger `limit` only adds passages at the end.

    The two values of `half`, 0 and 1, draw from different groups, or from different parts of a few.
    """
    check_template(template)
    queues, shuffle = _strata(model, corpus, task), random.Random(seed).shuffle
    if half is not None:
        queues = _divisible(queues)
    for spans in queues:
        shuffle(spans)
    shuffle(queues)
    queues = queues if half is None else _dealt(queues)[half]

    drawn: list[tuple[_Span, Passage]] = []
    skips, shortened = Skips(), 0
    for span in filter(None, chain.from_iterable(zip_longest(*queues))):
        prompt, text = _prompt_and_text(model, task, span, template)
        fitted = _fitted(model, task, prompt)
        if fitted is None:
            skips.add(f"a prompt too long for the window of {model.window} tokens", span.example.place)
            continue
        human, count = task.cut(model, fitted, text)
        if count >= task.new_tokens or task.replies:
            drawn.append((span, Passage(fitted, human, count > task.new_tokens, span.example.group)))
            shortened += fitted != prompt
        elif not span.start:
            skips.add(f"fewer than {task.new_tokens} tokens to continue with", span.example.place)
        if len(drawn) == limit:
            break
    if len(drawn) < FEWEST_PASSAGES:
        source = corpus.name if half is None else f"Half of {corpus.name}"
        raise InputError(
            f"{source} gives {len(drawn)} passages of up to {task.new_tokens} tokens, and a comparison needs "
            f"{FEWEST_PASSAGES}; give more text, or lower --max-new-tokens. {' '.join(skips.sentences())}".strip()
        )
    passages, notes = _in_blocks(drawn)
    notes += skips.sentences()
    if shortened:
        notes.append(f"{shortened:,} of the prompts lost their ends to the window of {model.window} tokens.")
    return Drawn(passages, notes)


def _spread(corpus: Corpus) -> list[Example]:
    return corpus.examples[:: math.ceil(len(corpus.examples) / 100)]


def _token_count(model: Model, text: str) -> int:
    return len(model.codec.context(text, chat=False).source or model.codec.context(text, chat=False).tokens)


def _strata(model: Model, corpus: Corpus, task: Task) -> list[list[_Span]]:
    """Where a passage may lie, by group; for a few groups, by their parts."""
    middles = [example.text[max(len(example.text) // 2 - 2000, 0) :][:4000] for example in _spread(corpus)]
    per_token = sum(map(len, middles)) / sum(_token_count(model, text) for text in middles)
    stride = math.ceil(_SLACK * per_token * (task.prompt_tokens + task.new_tokens))
    groups: dict[str, list[_Span]] = defaultdict(list)
    for number, example in enumerate(corpus.examples):
        groups[example.group] += _spans(example, number, stride)
    parts = 1 if len(groups) >= FEWEST_GROUPS else math.ceil(_CONTIGUOUS_BLOCKS / len(groups))
    return [run for spans in groups.values() for run in _contiguous(spans, parts)]


def _divisible(queues: list[list[_Span]]) -> list[list[_Span]]:
    """A group that holds most of the text can't lie in one half."""
    total = sum(map(len, queues))
    return [run for spans in queues for run in _contiguous(spans, _CONTIGUOUS_BLOCKS if 2 * len(spans) > total else 1)]


def _dealt(queues: list[list[_Span]]) -> list[list[list[_Span]]]:
    """Each goes to the half that has less so far."""
    halves: list[list[list[_Span]]] = [[], []]
    lead = 0
    for spans in queues:
        halves[lead > 0].append(spans)
        lead += -len(spans) if lead > 0 else len(spans)
    return halves


def _contiguous(spans: list[_Span], parts: int) -> list[list[_Span]]:
    ends = [-(-len(spans) * part // parts) for part in range(parts + 1)]
    return [spans[start:end] for start, end in pairwise(ends) if start < end]


def _in_blocks(drawn: list[tuple[_Span, Passage]]) -> Drawn:
    """Too few groups give no interval, so each is then cut into contiguous blocks."""
    groups = defaultdict(list)
    for span, passage in drawn:
        groups[passage.group].append(span)
    worth = round(len(drawn) ** 2 / sum(len(spans) ** 2 for spans in groups.values()))  # in groups of equal size
    if worth >= FEWEST_GROUPS or len(groups) == len(drawn):
        return Drawn([passage for _, passage in drawn], [])
    blocks: dict[tuple[int, int], str] = {}
    for name, spans in groups.items():
        spans.sort(key=lambda span: (span.number, span.start))
        for part, run in enumerate(_contiguous(spans, math.ceil(_CONTIGUOUS_BLOCKS * len(spans) / len(drawn))), 1):
            blocks |= {(span.number, span.start): f"{name}, part {part}" for span in run}
    which = "one source, and holds for it" if worth == 1 else f"{worth} sources, and holds for them"
    mostly = "mostly " * (worth < len(groups))
    note = f"The result rests {mostly}on {which} only: its intervals come from contiguous blocks."
    return Drawn([passage._replace(group=blocks[span.number, span.start]) for span, passage in drawn], [note])


def _spans(example: Example, number: int, stride: int) -> Iterator[_Span]:
    text, start = example.text, 0
    while example.prompt is None and start + 2 * stride <= len(text):
        sentence = _SENTENCE_START.search(text, start + stride, start + 2 * stride)
        end = sentence.end() if sentence else text.find(" ", start + stride, start + 2 * stride) + 1 or start + stride
        yield _Span(example, number, start, end)
        start = end
    yield _Span(example, number, start, len(text))


def _prompt_and_text(model: Model, task: Task, span: _Span, template: str | None) -> tuple[str | Messages, str]:
    prompt, text = span.example.prompt, span.example.text[span.start : span.end]
    if prompt is None:
        text = unicodedata.normalize("NFC", text)
        size = len(model.codec.decode(model.codec.context(text, chat=False).tokens[: task.prompt_tokens]))
        end = word.end() if (word := _WORD_END.match(text, 0, size + 1)) and word.end() > size // 2 else max(size, 1)
        return templated(template, text[:end]), text[end:]
    if not isinstance(prompt, str):
        if template:
            raise InputError("A template is for prompts of plain text, and these are conversations; leave it out.")
        return prompt, text
    prompt = templated(template, prompt)
    return (prompt, text) if task.is_answered_by(model) else joined(prompt, text)


def _fitted(model: Model, task: Task, prompt: str | Messages) -> str | Messages | None:
    """An encoder reads as much of a prompt as it can, as in training. To cut any other would change the task."""
    if not model.codec.has_encoder or not isinstance(prompt, str):
        context = model.codec.context(prompt, chat=task.chat)
        return (
            prompt
            if max(len(context.source), len(context.tokens) + drawn_tokens(model, task)) <= model.window
            else None
        )
    while (tokens := len(model.codec.context(prompt, chat=task.chat).source)) > model.window:
        prompt = prompt[: len(prompt) * model.window // (tokens + 1)]
    return prompt
