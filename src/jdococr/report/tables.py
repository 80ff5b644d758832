"""The contents of a report, as tables of text that every output format renders."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean, stdev

import numpy as np

from jdococr.metrics.kinds import KINDS
from jdococr.report.board import METRICS, Board, Run, Section
from jdococr.report.slices import slices_of
from jdococr.runtime.files import Row

_PUBLISHED_NOTE = (
    "From the Synth-JDoc paper (Sasagawa, Kurita and Kawahara, arXiv 2608.28248), on all 100 pages and by the "
    "authors' own scoring code. jdococr did not measure these."
)
_DATA_NAMES = {"": "untuned", "jssoda": "JSSODa", "nanobanana": "Nano Banana Pro", "synthjdoc": "Synth-JDoc"}
_ABLATIONS = {
    "control": "Synth-JDoc, remade",
    "no_images": "Synth-JDoc without images",
    "no_captions": "Synth-JDoc without captions",
    "no_images_no_captions": "Synth-JDoc without images or captions",
}
_MAX_CONFUSIONS = 8
_TEXT_COLUMNS = ("Run", "Pages", "Model", "Trained on", "Decoding", "Verdict")
_Columns = dict[str, Callable[[Row], str]]


@dataclass(frozen=True)
class ReportTable:
    title: str
    note: str
    heads: list[str]
    is_number: list[bool]
    rows: list[list[str]]
    # This maps a row and a column to how strongly the HTML report shades that cell, from 0 to 1.
    heat: dict[tuple[int, int], float] = field(default_factory=dict)


def leaderboards(section: Section) -> Iterator[ReportTable]:
    for group in section.groups:
        rows = [run.row for run in group]
        note = f"Measured on the same references by the same rule (group {rows[0]['group']})."
        title = section.title
        if len(section.groups) > 1:
            title += f", decoding: {rows[0]['decode'] or 'the system’s own'}"
            note += " Runs that were decoded otherwise are ranked apart."
        columns: _Columns = {
            "#": _cell("rank"),
            "Run": _cell("run"),
            "CER": _cell("cer", ".2f"),
            "95 % interval": lambda row: _interval(row["cer_low"], row["cer_high"]),
            **{head: _cell(key, ".2f") for key, head in list(METRICS.items())[1:]},
            "Median CER": _cell("cer_median", ".2f"),
            "Loops, %": lambda row: "" if row["loop_rate"] is None else f"{100 * row['loop_rate']:.1f}",
            "Pages/s": _cell("pages_per_s", ".2f"),
            "Pages": _cell("coverage"),
            "Model": _cell("model"),
            "Trained on": _cell("trained_on"),
            "Decoding": _cell("decode"),
        }
        yield _table(title, note, columns, rows)


def comparisons(section: Section, published: list[Row]) -> Iterator[ReportTable]:
    """Yield the tables that compare runs with the baseline, across seeds and by model. Empty tables are left out."""
    rows = [run.row for run in section.detailed if run is not section.baseline]
    if section.baseline and rows:
        note = (
            f"CER less that of {section.baseline.row['run']}, page by page, so below zero is better. "
            f"The sample is {section.units:,} documents."
        )
        note += f" p is corrected by Holm's method for {len(rows)} comparisons." * (len(rows) > 1)
        note += " So few documents cannot show a significant difference." * (section.units < 6)
        columns: _Columns = {
            "Run": _cell("run"),
            "Difference": _cell("difference", "+.2f"),
            "95 % interval": lambda row: _interval(row["difference_low"], row["difference_high"]),
            "p": _cell("p_value", ".3f"),
            "Verdict": lambda row: (
                "not shown" if row["p_value"] >= 0.05 else "better" if row["difference"] < 0 else "worse"
            ),
            "Decoding": _cell("decode"),
        }
        yield _table("Against the baseline", note, columns, rows)
    for group in section.groups:
        variants: dict[object, list[Row]] = {}
        for run in group:
            variants.setdefault((run.row["model"], run.row["trained_on"], run.row["variant"]), []).append(run.row)
        if repeated := [seeds for seeds in variants.values() if len(seeds) > 1]:
            cells = [[seeds[0]["variant"], str(len(seeds)), *_means_and_deviations(seeds)] for seeds in repeated]
            heads = ["Variant", "Seeds", *METRICS.values()]
            yield ReportTable("Means over seeds", "With the standard deviation.", heads, [False, *[True] * 5], cells)
        if any(run.row["model"] for run in group):
            comparable = published if group[0].row["benchmark"] == "vjroda" else []
            yield from _by_model_and_data(list(variants.values()), comparable)


def causes(section: Section) -> ReportTable | None:
    note = "The five kinds add up to the CER. The order-free CER is the CER less what was only misordered."
    keys = {"CER": "cer", **{kind.title(): f"cer_{kind}" for kind in KINDS}, "Order-free CER": "cer_order_free"}
    columns = {"Run": _cell("run")} | {head: _cell(key, ".2f") for head, key in keys.items()}
    return _table("Why", note, columns, [run.row for run in section.detailed]) if section.detailed else None


def details(section: Section) -> Iterator[ReportTable]:
    if not (runs := section.detailed):
        return
    cers = [run.cers for run in runs]
    for name, slices in slices_of(runs[0].pages).items():
        heads = [f"{value} ({len(indices):,})" for value, indices in slices.items()]
        values = [[float(page_cers[indices].mean()) for indices in slices.values()] for page_cers in cers]
        yield _shaded(f"CER by {name}", "With the number of pages.", heads, runs, values)
    totals = {name: total for name, (_, total) in runs[0].scores["scripts"].items() if total}
    values = [[100 * run.scores["scripts"][name][0] / total for name, total in totals.items()] for run in runs]
    heads = [f"{name} ({total:,})" for name, total in totals.items()]
    yield _shaded("Misread or skipped, by script", "Percent of the references' characters.", heads, runs, values)
    pairs = [
        [run.row["run"], "  ".join(f"{a}→{b} {n:,}" for a, b, n in run.scores["confusions"][:_MAX_CONFUSIONS])]
        for run in runs
    ]
    note = "The reference's character, what was read, and how often."
    yield ReportTable("Confusions", note, ["Run", "Most often"], [False, False], pairs)


def published_table(board: Board) -> Iterator[ReportTable]:
    if board.published:
        columns = {"Model": _cell("model"), "Trained on": _cell("trained_on")}
        columns |= {head: _cell(key, "g") for key, head in METRICS.items()}
        yield _table("VJRODa: published, not measured", _PUBLISHED_NOTE, columns, board.published)


def _by_model_and_data(variants: list[list[Row]], published: list[Row]) -> Iterator[ReportTable]:
    """Yield the paper's two tables. If a model has two variants on the same data, each gets its own row."""
    titles = _DATA_NAMES | _ABLATIONS
    keys = [(row["model"], titles.get(row["trained_on"]) or row["trained_on"]) for row, *_ in variants]
    grid: dict[str, dict[str, str]] = {}
    for (model, data), seeds in zip(keys, variants, strict=True):
        name = model or seeds[0]["variant"]
        if model and keys.count((model, data)) > 1:
            name += f" ({seeds[0]['variant']})"
        grid.setdefault(name, {})[data] = " / ".join(f"{fmean(row[key] for row in seeds):.1f}" for key in METRICS)
    for row in published:
        grid.setdefault(f"{row['model']} †", {})[row["trained_on"]] = " / ".join(f"{row[key]:g}" for key in METRICS)
    used = {data for cells in grid.values() for data in cells}
    plain = dict.fromkeys([*_DATA_NAMES.values(), *sorted(used - set(_ABLATIONS.values()))])
    note = "Raw CER / raw BLEU / CER and BLEU with repetition removed, as means over seeds."
    note += " † Published, not measured, and by the authors' own scoring code on all 100 pages." * bool(published)
    for title, wanted in (("By model and training data", plain), ("Ablations", _ABLATIONS.values())):
        if columns := [data for data in wanted if data in used]:
            names = sorted((name for name in grid if grid[name].keys() & set(columns)), key=str.casefold)
            rows = [[name, *(grid[name].get(data, "") for data in columns)] for name in names]
            yield ReportTable(title, note, ["Model", *columns], [False, *[True] * len(columns)], rows)


def _table(title: str, note: str, columns: _Columns, rows: list[Row]) -> ReportTable:
    """Build a table from leaderboard rows. A column that is empty for every run is left out."""
    filled = {head: cells for head, cell in columns.items() if any(cells := [cell(row) for row in rows])}
    body = [list(cells) for cells in zip(*filled.values(), strict=True)]
    return ReportTable(title, note, list(filled), [head not in _TEXT_COLUMNS for head in filled], body)


def _shaded(title: str, note: str, heads: list[str], runs: list[Run], values: list[list[float]]) -> ReportTable:
    rows = [[run.row["run"], *(f"{value:.2f}" for value in line)] for run, line in zip(runs, values, strict=True)]
    top = max((value for line in values for value in line), default=0) or 1
    heat = {(y, x + 1): float(np.sqrt(value / top)) for y, line in enumerate(values) for x, value in enumerate(line)}
    return ReportTable(title, note, ["Run", *heads], [False, *[True] * len(heads)], rows, heat)


def _cell(key: str, form: str = "") -> Callable[[Row], str]:
    return lambda row: "" if row[key] is None else format(row[key], form)


def _interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{low:.2f} to {high:.2f}"


def _means_and_deviations(seeds: list[Row]) -> list[str]:
    return [f"{fmean(row[key] for row in seeds):.2f} ± {stdev(row[key] for row in seeds):.2f}" for key in METRICS]
