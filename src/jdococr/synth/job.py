"""One run of the generator: what is checked before it starts, how pages flow through it, and what it leaves."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

from jdococr.errors import UserError, require_extra
from jdococr.fonts.library import find_fonts
from jdococr.runtime.bulk import ERRORS, Failures, each
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import Row, digest
from jdococr.runtime.html import INDEX
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress
from jdococr.runtime.replies import Refused
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds
from jdococr.synth.elements.composer import Composer
from jdococr.synth.elements.page import Elements
from jdococr.synth.layout.browser import find_chromium
from jdococr.synth.output.contact_sheet import SHEET_PARTS, write_contact_sheet
from jdococr.synth.output.exclusions import EXCLUDED, read_exclusions, read_ids, update_exclusions
from jdococr.synth.output.store import PRODUCTS, EncodedPage, SynthStore
from jdococr.synth.plan import EarlierPage, PagePlan, Planner
from jdococr.synth.real.renderer import RealRenderer
from jdococr.synth.renderer import Renderer
from jdococr.synth.settings import SynthConfig
from jdococr.synth.texts.sources import read_texts

PARQUET = "parquet"
# A worker's memory holds Python, Playwright's driver, and a Chromium that has loaded every font.
_WORKER = WorkerNeeds(memory_bytes=1_500_000_000, timeout_s=180)
_Renderer = Callable[[tuple[PagePlan, Elements]], EncodedPage]


class SynthJob:
    def __init__(self, config: SynthConfig) -> None:
        self.config, self.failures = config, Failures()
        self.composer = Composer(config)
        self.planner = Planner(read_texts(config, self.failures), config)
        self.in_browser = config.preset.renderer == "chromium"
        self.library = find_fonts(config.fonts) if self.in_browser else None
        if not self.in_browser:
            require_extra("gemini", "google.genai", "preset=nanobanana")
        elif config.ray in (None, "local"):
            find_chromium(config.chromium)

    def run(self) -> Path:
        config, pages = self.config, self.planner.pages
        given = read_ids(Path(config.exclude).expanduser(), pages) if config.exclude else None
        record = self._record()
        folder = record.folder(config)
        with record.resume(folder, (*PRODUCTS, INDEX, SHEET_PARTS, PARQUET, ERRORS)):
            files = OutputFiles(folder)
            store = SynthStore(files, read_exclusions(files))
            earlier = store.earlier()
            self.planner.require_covers(earlier, folder)
            excluded = update_exclusions(files, given, pages)
            done = self._make(store, earlier)
            entries = store.publish(excluded)
            made = [entry for entry in entries if entry["row"]]
            left_out = sorted(excluded & {f"{entry['index']:06}" for entry in made})
            write_contact_sheet(folder, made, left_out)
            # Existing Parquet files are always rewritten, or they would keep pages that have been excluded since.
            if config.parquet or (folder / PARQUET).exists():
                from jdococr.synth.output.parquet import write_parquet  # `datasets` takes a second to import.

                write_parquet(store, PARQUET)
            print(*self._summary(store, entries, len(left_out)), *files.notes(), sep="\n")
            self.failures.raise_if_any(folder, done)
        return folder

    def _make(self, store: SynthStore, earlier: Mapping[str, EarlierPage]) -> int:
        """Make the missing pages. Return how many pages are done, in this run or before."""
        done = sum(page.present for page in earlier.values())
        if done == self.planner.pages:
            return done
        composing = threading.Semaphore(self.config.models.concurrency)
        with self._renderer(earlier) as (render, at_once):

            def make(plan: PagePlan) -> tuple[EncodedPage | None, list[str]]:
                with composing:
                    elements, rejections = self.composer.compose(plan)
                try:
                    return (render((plan, elements)) if elements else None), rejections
                except Refused:
                    return None, [*rejections, "page"]

            bar = progress("making", self.planner.pages, done)
            for plan, outcome in self.failures.run(make, self.planner.remaining(earlier), at_once, bar):
                store.add(plan, *outcome)
                done += 1
        return done

    @contextmanager
    def _renderer(self, earlier: Mapping[str, EarlierPage]) -> Iterator[tuple[_Renderer, int]]:
        """Yield the renderer, and the number of pages that keeps it busy."""
        config = self.config
        if self.library:
            build = partial((RealRenderer if config.preset.real else Renderer).with_browser, config, self.library)
            with WorkerPool(build, config, _WORKER) as workers:
                yield workers, workers.capacity + (config.models.concurrency if self.composer.models else 2)
            return
        from jdococr.synth.baseline import Baseline

        baseline = Baseline(config)
        if not config.confirm:
            composed = each(self.composer.compose, self.planner.remaining(earlier), config.models.concurrency)
            unpaid = sum(
                isinstance(result, UserError) or bool(result[0] and not baseline.is_paid_for(plan, result[0]))
                for plan, result in composed
            )
            if unpaid:
                raise UserError(
                    f"this takes {unpaid:,} paid requests to {config.gemini.model}; add confirm=true to go on"
                )
        yield baseline, config.models.concurrency

    def _record(self) -> JobRecord:
        """Record only the settings that decide the pages, so that the number of workers never changes the folder."""
        config = self.config
        settings: Row = {"preset": asdict(config.preset), "splits": asdict(config.splits), **self.composer.record()}
        if not config.preset.without:  # A folder's name then stays what it was in the first release.
            del settings["preset"]["without"]
        if config.preset.real and self.library and self.library.variant_kana:
            settings["variant_kana"] = self.library.variant_kana.name
        settings |= {"policy": asdict(config.policy)} if config.preset.real else {}
        settings |= {key: getattr(config, key) for key in ("seed", "max_characters", "image_format")}
        if self.library:
            fonts = [(font.name, font.path.stat().st_size) for font in self.library.fonts]
            settings["fonts"] = f"{len(fonts)} fonts, {digest(fonts)[:16]}"
        else:
            settings["gemini"] = {
                "model": config.gemini.model,
                "size": config.gemini.size,
                "safety": config.models.safety,
            }
        # Texts may move and grow, so a folder checks them page by page. A default name has to tell them apart.
        sources = [*config.paths, *filter(None, [config.nouns])]
        if config.names_its_own_folder:
            settings |= {"texts": sources, "pages": config.pages, "table": asdict(config.table)}
        return JobRecord("synth", f"{Path(sources[0]).stem}-{config.preset.name}", settings)

    def _summary(self, store: SynthStore, entries: list[Row], excluded: int) -> Iterator[str]:
        folder = store.files.folder
        counts = ", ".join(f"{count:,} {split or 'pages'}" for split, count in store.counts.items() if count)
        yield f"{counts or 'No pages'} in {folder}. Look them over in {folder / INDEX}."
        if excluded:
            yield f"{excluded:,} pages are left out by {folder / EXCLUDED}."
        if self.planner.unused:
            yield f"{self.planner.unused:,} more passages of these texts are not used; raise pages= for them."
        if replaced := Counter(character for entry in entries for character in entry.get("replaced", "")):
            common = "".join(character for character, _ in replaced.most_common(12))
            yield f"{replaced.total():,} characters that cannot be set are 〓 in picture and label: {common}"
        if rejections := Counter(stage for entry in entries for stage in entry["rejections"]):
            stages = ", ".join(f"{stage} {count:,}" for stage, count in sorted(rejections.items()))
            declined = sum(not entry["row"] for entry in entries)
            yield f"Rejected as unsafe or empty: {stages}. That left {declined:,} pages unmade."
        yield from (note for writer in store.writers.values() for note in writer.notes())
