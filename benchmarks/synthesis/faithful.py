"""Many pages, with and without their noise, under the tests' independent audit and under Tesseract."""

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
from jdococr.synth.settings import Preset, SynthConfig
from tests.synth import audit


def audited(texts: list[str], pages: int, folder: Path) -> Iterator[dict[str, str]]:
    clean = synthesise(
        SynthConfig(str(folder / "clean"), paths=texts, pages=pages, preset=Preset(scan_share=0, augraphy_share=0))
    )
    noisy = synthesise(SynthConfig(str(folder / "noisy"), paths=texts, pages=pages))
    counts = _counted(clean)
    rows = read_log(clean / "metadata.jsonl")
    counts["layouts"] = len({(row["is_vertical"], row["num_columns"]) for row in rows})
    counts["fonts"] = len({row["font"] for row in rows})
    counts["pages with a box outside the image after noise"] = sum(
        audit.outside(*page[1:]) for page in audit.pages_of(noisy)
    )
    yield from ({"Measure": name, "Value": f"{count:,}"} for name, count in counts.items())
    for vertical in (False, True):
        plain = [
            row for row in rows if (row["is_vertical"], row["num_columns"], row["num_figures"]) == (vertical, 1, 0)
        ]
        with ThreadPoolExecutor(cores()) as threads:
            results = list(threads.map(lambda row: audit.tesseract_errors(clean / row["file_name"], row), plain))
        rates = sorted(100 * edits / length for edits, length in results)
        value = f"median {rates[len(rates) // 2]:.1f}, mean {sum(rates) / len(rates):.1f}, {len(rates)} pages"
        yield {"Measure": f"Tesseract's CER, {'vertical' if vertical else 'horizontal'}", "Value": value}


def real_audited(texts: list[str], pages: int, folder: Path) -> Iterator[dict[str, str]]:
    preset = real_preset(scan_share=0, augraphy_share=0, copy_share=0)
    clean = synthesise(SynthConfig(str(folder / "clean"), paths=texts, pages=pages, preset=preset))
    yield from ({"Measure": name, "Value": f"{count:,}"} for name, count in _counted(clean).items())


def _counted(clean: Path) -> Counter:
    with ProcessPoolExecutor(cores()) as pool:
        counts = sum(pool.map(_audit, [clean] * cores(), range(cores())), Counter())
    counts["pages that the generator set again"] = sum(bool(e["misprints"]) for e in read_log(clean / ".pages.jsonl"))
    return counts


def _audit(folder: Path, part: int) -> Counter:
    fonts = {font.name: font.path for font in find_fonts(None).spares}
    counts = Counter({"pages": 0})
    for row, geometry, pixels in islice(audit.pages_of(folder), part, None, cores()):
        found, compared = audit.failures(row, geometry, pixels, fonts)
        counts.update({"pages": 1, "characters": len("".join(row["text"].split())), "shapes compared": compared})
        counts["pages with a fault"] += bool(found)
        counts.update(audit.planted_glyphs(row, geometry, pixels, fonts))
        if found:
            print(row["id"], row["font"], sorted(found), flush=True)
    return counts
