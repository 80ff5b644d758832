"""What a report says, as tables of text that every format shows alike."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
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
_CONFUSIONS = 8


@dataclass(frozen=True)
class ReportTable:
    title: str
    note: str
    heads: list[str]
    is_number: list[bool]
    rows: list[list[str]]
    # For cells that a page shades, from 0 to 1.
    heat: dict[tuple[int, int], float] = field(default_factory=dict)


def leaderboards(section: Section) -> Iterator[ReportTable]:
    for group in section.groups:
        rows = [run.row for run in group]
        note = f"Measured on the same references by the same rule (group {rows[0]['group']})."
        title = section.title
        if len(section.groups) > 1:
            title += f", decoding: {rows[0]['decode'] or 'the system’s own'}"
            note += " Runs that were decoded otherwise are ranked apart."
        columns: dict[str, Callable[[Row], str]] = {
            "#": lambda row: str(row["rank"]),
            "Run": _text("run"),
            "CER": _number("cer"),
            "95 % interval": lambda row: _span(row["cer_low"], row["cer_high"]),
            **{head: _number(key) for key, head in list(METRICS.items())[1:]},
            "Median CER": _number("cer_median"),
            "Loops, %": lambda row: "" if row["loop_rate"] is None else f"{100 * row['loop_rate']:.1f}",
            "Pages/s": _number("pages_per_s"),
            "Pages": _text("coverage"),
            "Model": _text("model"),
            "Trained on": _text("trained_on"),
            "Decoding": _text("decode"),
        }
        yield _table(title, note, columns, rows, ("Run", "Pages", "Model", "Trained on", "Decoding"))


def comparisons(section: Section, published: list[Row]) -> Iterator[ReportTable]:
    """Each is left out where it would say nothing."""
    rows = [run.row for run in section.detailed if run is not section.baseline]
    if section.baseline and rows:
        note = (
            f"CER less that of {section.baseline.row['run']}, page by page, so below zero is better. "
            f"The sample is {section.units:,} documents."
        )
        note += f" p is corrected by Holm's method for {len(rows)} comparisons." * (len(rows) > 1)
        note += " So few documents cannot show a significant difference." * (section.units < 6)
        columns: dict[str, Callable[[Row], str]] = {
            "Run": _text("run"),
            "Difference": lambda row: f"{row['difference']:+.2f}",
            "95 % interval": lambda row: _span(row["difference_low"], row["difference_high"]),
            "p": lambda row: f"{row['p_value']:.3f}",
            "Verdict": lambda row: (
                "not shown" if row["p_value"] >= 0.05 else "better" if row["difference"] < 0 else "worse"
            ),
            "Decoding": _text("decode"),
        }
        yield _table("Against the baseline", note, columns, rows, ("Run", "Verdict", "Decoding"))
    for group in section.groups:
        variants: dict[object, list[Row]] = {}
        for run in group:
            variants.setdefault((run.row["model"], run.row["trained_on"], run.row["variant"]), []).append(run.row)
        if repeated := [seeds for seeds in variants.values() if len(seeds) > 1]:
            cells = [
                [seeds[0]["variant"], str(len(seeds)), *(_spread(seeds, key) for key in METRICS)] for seeds in repeated
            ]
            heads = ["Variant", "Seeds", *METRICS.values()]
            yield ReportTable("Means over seeds", "With the standard deviation.", heads, [False, *[True] * 5], cells)
        if any(run.row["model"] for run in group):
            yield from _by_model_and_data(
                list(variants.values()), published if group[0].row["benchmark"] == "vjroda" else []
            )


def causes(section: Section) -> ReportTable | None:
    note = "The five kinds add up to the CER. The order-free CER is the CER less what was only misordered."
    columns = {"Run": _text("run"), "CER": _number("cer")} | {kind.title(): _number(f"cer_{kind}") for kind in KINDS}
    rows = [run.row for run in section.detailed]
    return (
        _table("Why", note, columns | {"Order-free CER": _number("cer_order_free")}, rows, ("Run",)) if rows else None
    )


def details(section: Section) -> Iterator[ReportTable]:
    if not (runs := section.detailed):
        return
    cers = [run.cers for run in runs]
    for name, parts in slices_of(runs[0].pages).items():
        heads = [f"{value} ({len(places):,})" for value, places in parts.items()]
        values = [[float(own[places].mean()) for places in parts.values()] for own in cers]
        yield _shaded(f"CER by {name}", "With the number of pages.", heads, runs, values)
    totals = {name: total for name, (_, total) in runs[0].scores["scripts"].items() if total}
    values = [[100 * run.scores["scripts"][name][0] / total for name, total in totals.items()] for run in runs]
    heads = [f"{name} ({total:,})" for name, total in totals.items()]
    yield _shaded("Misread or skipped, by script", "Percent of the references' characters.", heads, runs, values)
    pairs = [
        [run.row["run"], "  ".join(f"{a}→{b} {n:,}" for a, b, n in run.scores["confusions"][:_CONFUSIONS])]
        for run in runs
    ]
    yield ReportTable(
        "Confusions",
        "The reference's character, what was read, and how often.",
        ["Run", "Most often"],
        [False] * 2,
        pairs,
    )


def published_table(board: Board) -> Iterator[ReportTable]:
    if board.published:
        columns = {"Model": _text("model"), "Trained on": _text("trained_on")}
        columns |= {head: _number(key, "g") for key, head in METRICS.items()}
        yield _table(
            "VJRODa: published, not measured", _PUBLISHED_NOTE, columns, board.published, ("Model", "Trained on")
        )


def _by_model_and_data(variants: list[list[Row]], published: list[Row]) -> Iterator[ReportTable]:
    """The paper's two tables. Two variants of one model on the same data get a row each."""
    ours = [(seeds[0]["model"], _data_name(seeds[0]["trained_on"]), seeds) for seeds in variants]
    taken = Counter((model, data) for model, data, _ in ours)
    grid: dict[str, dict[str, str]] = {}
    for model, data, seeds in ours:
        name = (
            model
            if model and taken[model, data] == 1
            else f"{model} ({seeds[0]['variant']})"
            if model
            else seeds[0]["variant"]
        )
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


def _data_name(name: str) -> str:
    return (_DATA_NAMES | _ABLATIONS).get(name, name)


def _table(
    title: str, note: str, columns: dict[str, Callable[[Row], str]], rows: list[Row], words: Sequence[str]
) -> ReportTable:
    """A column that is empty for every run is left out."""
    filled = {head: cells for head, cell in columns.items() if any(cells := [cell(row) for row in rows])}
    body = [list(cells) for cells in zip(*filled.values(), strict=True)]
    return ReportTable(title, note, list(filled), [head not in words for head in filled], body)


def _shaded(title: str, note: str, heads: list[str], runs: list[Run], values: list[list[float]]) -> ReportTable:
    rows = [[run.row["run"], *(f"{value:.2f}" for value in own)] for run, own in zip(runs, values, strict=True)]
    top = max((value for own in values for value in own), default=0) or 1
    heat = {(y, x + 1): float(np.sqrt(value / top)) for y, own in enumerate(values) for x, value in enumerate(own)}
    return ReportTable(title, note, ["Run", *heads], [False, *[True] * len(heads)], rows, heat)


def _text(key: str) -> Callable[[Row], str]:
    return lambda row: str(row[key])


def _number(key: str, form: str = ".2f") -> Callable[[Row], str]:
    return lambda row: "" if row[key] is None else format(row[key], form)


def _span(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{low:.2f} to {high:.2f}"


def _spread(seeds: list[Row], key: str) -> str:
    return f"{fmean(row[key] for row in seeds):.2f} ± {stdev(row[key] for row in seeds):.2f}"
