"""What raters are asked. A study stores its form, so that later changes of wording don't alter it."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from typica.errors import InputError

Design = Literal["likert", "ab", "huse"]
RATINGS: dict[Design, int] = {"likert": 5, "ab": 3, "huse": 20}  # of each text or pair, by default


class Level(TypedDict):
    label: str
    meaning: str
    example: str


class Question(TypedDict):
    key: str
    text: str
    levels: list[Level]  # an answer is a place among them, from 1


class Form(TypedDict):
    title: str
    instructions: list[str]
    questions: list[Question]
    reads_on: bool  # whether a text goes on from its context, as against answering it


def _question(key: str, text: str, *levels: Any) -> Question:
    return {"key": key, "text": text, "levels": [Level(label=a, meaning=b, example=c) for a, b, c in levels]}


_CRITERIA = [
    _question(
        "fluency",
        "How well formed is the language, whatever it says?",
        ("Unreadable", "Words that make no sentences.", "Harbour the when of rope she were into gulls."),
        ("Poor", "Errors or loops in most sentences.", "She walk to harbour and and the boat it were not there."),
        ("Fair", "Readable, with slips that you stumble on.", "She walked at the harbour, but boat had gone."),
        ("Good", "Correct, though stiff here and there.", "She did a walk to the harbour, but the boat had gone."),
        ("Natural", "As a skilled writer would put it.", "She ran down to the harbour, but the boat had gone."),
    ),
    _question(
        "coherence",
        "How well does it hang together, and follow from what comes before?",
        ("Incoherent", "No sentence bears on another.", "The boat had gone. Tax forms are blue. Stir in the eggs."),
        ("Weak", "One topic, but it contradicts itself.", "The boat had gone. She stepped aboard, far from any sea."),
        ("Partial", "A thread, with jumps.", "The boat had gone. She sat down to wait. Her uncle bought a hat."),
        ("Good", "It follows, but for a detail.", "The boat had gone. She waited an hour for the next day's."),
        ("Complete", "Every part belongs.", "The boat had gone. She sat on her trunk to wait for the next."),
    ),
    _question(
        "interest",
        "How much would you like to read on?",
        ("Not at all", "Empty, or the same again and again.", "It was a boat. It was a boat on the water."),
        ("Hardly", "Flat and predictable.", "She took the boat. Then she arrived and went home."),
        ("Somewhat", "Something is at stake, of a usual kind.", "The boat was late, and she feared for her job."),
        ("Much", "A detail or a turn makes you curious.", "The boat came in on time, with nobody at the wheel."),
        ("Very much", "Fresh, and hard to put down.", "The boat that sank with her father was tied up at the quay."),
    ),
    _question(
        "relevance",
        "How well does it give what matters in the source? (Say a storm has closed a port for two days.)",
        ("Irrelevant", "It is about something else.", "The council approved a new library."),
        ("Slight", "The topic, with the facts wrong.", "The port stayed open in fine weather."),
        ("Partial", "True details, without the main point.", "It was windy at the port."),
        ("Good", "The main point, with a gap or a needless detail.", "The port, built in 1890, has closed."),
        ("Complete", "The main points, and nothing false.", "A storm has closed the port for two days."),
    ),
]
CRITERIA = {question["key"]: question for question in _CRITERIA}
FOR_STORIES, FOR_REPLIES = ("fluency", "coherence", "interest"), ("fluency", "relevance")

# The labels are those of HUSE's authors, so that their batches can be read.
TYPICALITY = _question(
    "typicality",
    "How typical is this very text, of what a person would write here?",
    ("Invalid", "Nobody would write it: it is ungrammatical or makes no sense.", ""),
    ("Rare", "Possible, but it would surprise you.", ""),
    ("Specific", "It fits, but only in a particular situation.", ""),
    ("Average", "One of many things that a person might write.", ""),
    ("Typical", "You would often expect it.", ""),
    ("Very typical", "You would expect it more than almost anything.", ""),
)
_CHOICE = _question("choice", "Which highlighted text fits better, and reads better?", ("A", "", ""), ("B", "", ""))


def form_for(design: Design, criteria: Sequence[str], *, reads_on: bool) -> Form:
    if criteria and design != "likert":
        raise InputError(f"Criteria are for the design likert, not {design}; leave them out.")
    if unknown := next((name for name in criteria if name not in CRITERIA), None):
        raise InputError(f"There is no criterion named {unknown!r}; choose from {', '.join(CRITERIA)}.")
    chosen = [CRITERIA[name] for name in dict.fromkeys(criteria or (FOR_STORIES if reads_on else FOR_REPLIES))]
    title, first, questions = {
        "likert": ("Rate some texts", "Read each highlighted text, and rate it on every scale.", chosen),
        "ab": ("Compare some texts", "Read the two highlighted texts, and choose the better one.", [_CHOICE]),
        "huse": (
            "How typical are these texts?",
            "Read each highlighted text, and say how typical it is.",
            [TYPICALITY],
        ),
    }[design]
    instructions = [
        f"{first} The text around it is there as context, and is not to be judged.",
        "A passage may begin or stop in the middle of a sentence. Don't count that against it.",
        "A few tasks check that you are reading.",
    ]
    return {"title": title, "instructions": instructions, "questions": questions, "reads_on": reads_on}
