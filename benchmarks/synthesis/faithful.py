"""Checks many pages, with and without noise, with the tests' independent audit and with Tesseract."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from benchmarks.labelling import real_preset
from jdococr.fonts.library import find_fonts
from jdococr.runtime.files import read_log
from jdococr.runtime.host import cores
from jdococr.synth.run import synthesise
from jdococr.synth.settings import VARIANT_KANA, WORN_TYPE, Preset, SynthConfig
from tests.synth import audit


def audited(texts: list[str], pages: int, folder: Path) -> Iterator[dict[str, str]]:
    no_noise = Preset(scan_share=0, augraphy_share=0)
    clean = synthesise(SynthConfig(str(folder / "clean"), paths=texts, pages=pages, preset=no_noise))
    noisy = synthesise(SynthConfig(str(folder / "noisy"), paths=texts, pages=pages))
    counts = _count_errors(clean)
    rows = read_log(clean / "metadata.jsonl")
    counts["layouts"] = len({(row["is_vertical"], row["num_columns"]) for row in rows})
    counts["fonts"] = len({row["font"] for row in rows})
    outside = sum(audit.outside(geometry, pixels) for _, geometry, pixels in audit.pages_of(noisy))
    counts["pages with a box outside the image after noise"] = outside
    yield from ({"Measure": name, "Value": f"{count:,}"} for name, count in counts.items())
    simple = [row for row in rows if row["num_columns"] == 1 and not row["num_figures"]]
    for vertical in (False, True):
        plain = [row for row in simple if row["is_vertical"] == vertical]
        with ThreadPoolExecutor(cores()) as threads:
            results = list(threads.map(lambda row: audit.tesseract_errors(clean / row["file_name"], row), plain))
        rates = sorted(100 * edits / length for edits, length in results)
        value = f"median {rates[len(rates) // 2]:.1f}, mean {sum(rates) / len(rates):.1f}, {len(rates)} pages"
        yield {"Measure": f"Tesseract's CER, {'vertical' if vertical else 'horizontal'}", "Value": value}


def real_audited(texts: list[str], pages: int, folder: Path) -> Iterator[dict[str, str]]:
    # The audit compares each shape with the font's, so it cannot follow wear or variant kana.
    preset = real_preset(scan_share=0, augraphy_share=0, copy_share=0, without=[WORN_TYPE, VARIANT_KANA])
    clean = synthesise(SynthConfig(str(folder / "clean"), paths=texts, pages=pages, preset=preset))
    yield from ({"Measure": name, "Value": f"{count:,}"} for name, count in _count_errors(clean).items())


def _count_errors(clean: Path) -> Counter:
    with ProcessPoolExecutor(cores()) as pool:
        counts = sum(pool.map(_audit, [clean] * cores(), range(cores())), Counter())
    counts["pages that were rendered again"] = sum(bool(row["misprints"]) for row in read_log(clean / ".pages.jsonl"))
    return counts


def _audit(folder: Path, part: int) -> Counter:
    fonts = {font.name: font.path for font in find_fonts(None).fallback_fonts}
    counts = Counter({"pages": 0})
    for row, geometry, pixels in islice(audit.pages_of(folder), part, None, cores()):
        errors, compared = audit.failures(row, geometry, pixels, fonts)
        counts.update({"pages": 1, "characters": len("".join(row["text"].split())), "shapes compared": compared})
        counts["pages with an error"] += bool(errors)
        counts.update(audit.wrong_glyph_trial(row, geometry, pixels, fonts))
        if errors:
            print(row["id"], row["font"], sorted(errors), flush=True)
    return counts
