"""What was left out, counted aloud."""

import logging
from collections import Counter

_log = logging.getLogger("typica")


class Skips:
    def __init__(self) -> None:
        self.counts, self.firsts = Counter[str](), dict[str, str]()

    def add(self, cause: str, place: str) -> None:
        """`cause` follows the word "with"."""
        self.counts[cause] += 1
        self.firsts.setdefault(cause, place)

    def sentences(self) -> list[str]:
        return [
            f"Skipped {count:,} with {cause} ({'first: ' * (count > 1)}{self.firsts[cause]})."
            for cause, count in self.counts.items()
        ]

    def announce(self) -> None:
        for sentence in self.sentences():
            _log.warning("%s", sentence)
