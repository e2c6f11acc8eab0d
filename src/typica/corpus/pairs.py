"""A prompt and its reference as one running text."""

import re

_ENDS_A_PARAGRAPH = re.compile(r"[.!?…][\"'”’)\]*]*\Z")


def joined(prompt: str, text: str) -> tuple[str, str]:
    """A prompt and a text that read on as one, with the join where tokenizers put a boundary."""
    bare, gap = prompt.rstrip(), prompt[len(prompt.rstrip()) :] + text[: len(text) - len(text.lstrip())]
    gap = gap or ("\n\n" if _ENDS_A_PARAGRAPH.search(bare) else " ")
    kept = gap.find("\n") + 1  # the prompt shows that its line is over
    return bare + gap[:kept], gap[kept:] + text.lstrip()
