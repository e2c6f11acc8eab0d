"""How often each metric's 95 % interval holds the truth, in simulation. Nothing here is timed."""

from benchmarks.setting import Setting
from benchmarks.simulation import coverage
from benchmarks.timing import heading, row
from typica.evaluation.measures import MEASURES

TRIALS = 200
DESIGNS = {"100 independent texts": (100, 1), "6 groups of 16": (6, 16)}


def run(_: Setting) -> None:
    measures = [measure for measure in MEASURES if measure.column.key != "length"]
    heading(f"Coverage in %, of {TRIALS} trials", "Sample", *(measure.column.label for measure in measures))
    for name, design in DESIGNS.items():
        row(name, *(f"{100 * share:.1f}" for share in coverage(measures, *design, TRIALS).values()))
