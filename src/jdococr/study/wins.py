"""The study's table: accuracy by model, task and condition, and how often the refined corpus wins."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from jdococr.corpus.rules.markdown import table
from jdococr.runtime.files import Row

PRETRAINED, RULES, REFINED = CONDITIONS = ("pretrained", "rules only", "rules and refiner")


def wins_table(results: Sequence[Row]) -> str:
    cells: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in results:
        cells[row["model"], row["task"]][row["condition"]].append(100 * row["accuracy"])
    complete = {cell: found for cell, found in sorted(cells.items()) if len(found) == len(CONDITIONS)}
    rows = [
        [*cell, *(_mean_and_deviation(found[condition]) for condition in CONDITIONS)]
        for cell, found in complete.items()
    ]
    tally = []
    for other in (RULES, PRETRAINED):
        margins = (round(fmean(found[REFINED]), 1) - round(fmean(found[other]), 1) for found in complete.values())
        counts = Counter((margin > 0) - (margin < 0) for margin in margins)
        tally.append([other, *(str(counts[sign]) for sign in (1, 0, -1))])
    return (
        f"Accuracy in percent: the mean over seeds, with the standard deviation.\n\n"
        f"{table([['Model', 'Task', *CONDITIONS], *rows])}\n\n"
        "Cells in which the refined corpus has the higher mean. A win may be well within the deviation.\n\n"
        f"{table([['Against', 'Wins', 'Ties', 'Losses'], *tally])}\n"
    )


def _mean_and_deviation(values: Sequence[float]) -> str:
    return f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")
