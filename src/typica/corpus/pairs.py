"""A prompt and its reference as one running text."""

import re

from typica.errors import InputError

_ENDS_A_PARAGRAPH = re.compile(r"[.!?…][\"'”’)\]*]*\Z")


def check_template(template: str | None) -> None:
    if template is not None and "{prompt}" not in template:
        raise InputError("The template lacks {prompt}; put it where each prompt belongs.")


def templated(template: str | None, prompt: str) -> str:
    return (template or "{prompt}").replace("{prompt}", prompt)


def joined(prompt: str, text: str) -> tuple[str, str]:
    """A prompt and a text that read on as one, with the join where tokenizers put a boundary."""
    bare, gap = prompt.rstrip(), prompt[len(prompt.rstrip()) :] + text[: len(text) - len(text.lstrip())]
    gap = gap or ("\n\n" if _ENDS_A_PARAGRAPH.search(bare) else " ")
    kept = gap.find("\n") + 1  # the prompt shows that its line is over
    return bare + gap[:kept], gap[kept:] + text.lstrip()
