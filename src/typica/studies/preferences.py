"""The findings of an A/B study."""

import numpy as np

from typica.metrics.uncertainty import Blocks, jackknife, share_interval
from typica.metrics.votes import agreement, chi_square
from typica.studies.findings import Answers, Findings, Mean, defined, rounded
from typica.studies.store import Study


def findings(study: Study, answers: Answers) -> Findings:
    baseline, *others = study.systems
    is_repeated = any(len(votes) > 1 for (votes,) in answers.values())
    header = [f"Against {baseline}", "Votes", "%", "χ²", "p", *["Pairs", "χ²", "p", "Agreement"] * is_repeated]
    rows, grid = {}, [header]
    for system in others:
        tasks = {at: study.tasks[at] for at in answers if system in study.tasks[at].systems}
        pairs = [[task.systems[vote - 1] == system for vote in answers[at][0]] for at, task in tasks.items()]
        if not pairs:
            continue
        share = _share(pairs, [task.group for task in tasks.values()])
        votes = _test([vote for own in pairs for vote in own])
        majorities = _test([2 * sum(own) > len(own) for own in pairs if 2 * sum(own) != len(own)])
        alpha = agreement(([1 + vote for vote in own] for own in pairs), 2)
        rows[system] = {"share": share._asdict(), "votes": votes, "pairs": majorities, "agreement": defined(alpha)}
        won, *tested = _cells(votes)
        grid.append([system, won, share.shown(0, 100), *tested, *[*_cells(majorities), rounded(alpha)] * is_repeated])
    legend = ["Votes are those for the row, with their share and its 95 % interval. χ² tests them against 50:50."]
    if is_repeated:
        legend.append("Votes on one pair are not independent, so pairs are tested too, each won by its majority.")
    if len({task.group for task in study.tasks}) < len({task.passage for task in study.tasks}):
        legend.append("Passages share their sources, which the interval allows for and χ² does not.")
    if len(rows) > 1:
        legend.append(f"With {len(rows)} comparisons, ask for p below {0.05 / len(rows):.2g}.")
    return Findings({"baseline": baseline, "rows": rows}, grid, legend)


def _share(pairs: list[list[bool]], groups: list[str]) -> Mean:
    wins, votes, blocks = np.array([*map(sum, pairs)]), np.array([*map(len, pairs)]), Blocks(groups)
    if blocks.count < 2:
        return Mean(float(wins.sum() / votes.sum()), None, None)
    share = jackknife([lambda subset: float(wins[subset].sum() / votes[subset].sum())], blocks)
    return Mean(share.value, *share_interval(share, int(votes.sum())))


def _test(outcomes: list[bool]) -> dict[str, float | None]:
    statistic, p = chi_square(sum(outcomes), len(outcomes))
    return {"won": sum(outcomes), "of": len(outcomes), "chi_square": defined(statistic), "p": defined(p)}


def _cells(test: dict[str, float | None]) -> list[str]:
    if (p := test["p"]) is None:
        return ["0 of 0", "–", "–"]
    shown = f"{p:.2f}" if p >= 0.1 else np.format_float_positional(p, 2, fractional=False) if p >= 1e-6 else "<0.000001"
    return [f"{test['won']:,} of {test['of']:,}", f"{test['chi_square']:.2f}", shown]
