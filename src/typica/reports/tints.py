"""How strongly a token is tinted, the same in the terminal and on a page."""

from typica.reports.results import Token

FULL = {"epsilon": 6, "surprisal": 12, "entropy": 8}  # nats
LABELS = {"epsilon": "ε", "surprisal": "surprisal", "entropy": "entropy"}


def tint(token: Token, figure: str) -> float:
    """From -1 to 1. Only ε falls below zero."""
    return max(-1.0, min(float(getattr(token, figure)) / FULL[figure], 1.0))


def visible(piece: str) -> str:
    return piece.replace("\n", "↵").replace("\t", "→").replace(" ", "·") or "…"
