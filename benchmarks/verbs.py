"""Every verb on an input and on ten times as much, as a command and as a function. Models are tiny."""

import pkgutil
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout, suppress
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

import psutil
import pypdfium2

from jdococr.cli import compose
from jdococr.cli.main import main
from jdococr.cli.verbs import VERBS
from jdococr.runtime.files import read_log, write_rows
from tests.crawl.test_run import HTML
from tests.samples import saved_language_model
from tests.servers import JsonServer, serving

_JDOCOCR = (sys.executable, "-m", "jdococr")
_TINY, _BRIEF = "model.size=tiny", "decode.max_new_tokens=32"


class _Wiki(JsonServer):
    count = 0

    def reply(self, path, body):
        members = [{"pageid": number, "title": f"項目{number}", "ns": 0} for number in range(self.count)]
        return 200, {"parse": {"revid": 1, "text": HTML * 20}, "query": {"categorymembers": members}}


class _Inputs:
    """Each is made in the working folder, from the test data."""

    def __init__(self, data: Path, wiki: _Wiki) -> None:
        self.data, self._wiki, self.model = data, wiki, saved_language_model()
        self._rows, self.articles = (
            read_log(data / "pages/metadata.jsonl"),
            data / "prose/wikipedia_jsquad/articles.jsonl",
        )

    def pages(self, count: int) -> str:
        rows = self._rows[:count]
        write_rows(Path(f"pages{count}/metadata.jsonl"), rows)
        for row in rows:
            shutil.copyfile(self.data / "pages" / row["file_name"], f"pages{count}/{row['file_name']}")
        return f"pages{count}"

    def pdf(self, count: int) -> str:
        part = pypdfium2.PdfDocument.new()
        part.import_pages(
            whole := pypdfium2.PdfDocument(self.data / "pdfs/mhlw_notice_2018_45_vertical.pdf"), list(range(count))
        )
        part.save(f"{count}.pdf")
        part.close()
        whole.close()
        return f"{count}.pdf"

    def predictions(self, count: int, lost: int = 3) -> list[str]:
        texts = list(enumerate(islice(cycle(row["text"] for row in self._rows), count)))
        write_rows(Path("refs.jsonl"), ({"id": number, "text": text} for number, text in texts))
        write_rows(Path("preds.jsonl"), ({"id": n, "pred": text[lost:].replace("の", "ノ")} for n, text in texts))
        return ["preds.jsonl", "refs=refs.jsonl"]

    def runs(self, count: int) -> str:
        for number in range(count):
            _quietly(main, None, ["score", *self.predictions(100, number), f"out=runs{count}/{number}"])
        return f"runs{count}"

    def scans(self, count: int) -> list[str]:
        return [str(file) for file in sorted((self.data / "figures/french_16c").glob("*.jpg"))[:: 120 // count]]

    def markdown(self, count: int) -> str:
        write_rows(
            Path("clean.jsonl"), ({"text": "\n\n".join(row["paragraphs"])} for row in read_log(self.articles)[:count])
        )
        return "clean.jsonl"

    def study(self, count: int) -> list[str]:
        for name in ("rules", "refined"):
            write_rows(Path(name, "corpus.jsonl"), ({"text": name + row["text"]} for row in self._rows[:count]))
        Path("jmmlu").mkdir(exist_ok=True)
        questions = (self.data / "jmmlu/elementary_mathematics.csv").read_text("utf-8").splitlines()
        Path("jmmlu/sums.csv").write_text("\n".join(questions[:count]), "utf-8")
        return ["rules=rules", "refined=refined", "jmmlu=jmmlu", "tasks=jmmlu_sums", "seeds=1", "train.lora_rank=2"]

    def wiki(self, count: int) -> list[str]:
        self._wiki.count = count
        return ["項目", f"url={self._wiki.url}/w/api.php"]

    def fonts(self, count: int) -> str:
        names = (
            Path(sys.modules["jdococr"].__file__).with_name("fonts").joinpath("catalogue.csv").read_text().splitlines()
        )
        return "only=" + ",".join(line.partition(",")[0] for line in names[1 : count + 1])


def _cases(given: _Inputs) -> dict[str, tuple[int, str, Callable[[int], list[str]]]]:
    """The smaller size, its unit, and the words for a size."""
    return {
        "fonts": (1, "fonts", lambda n: [given.fonts(n)]),
        "synth": (10, "pages", lambda n: [str(given.articles), "preset=real", f"pages={n}"]),
        "label": (16, "pages", lambda n: [given.pdf(n)]),
        "degrade": (4, "pages", lambda n: [f"benchmark.path={given.pages(n)}"]),
        "check": (4, "pages", lambda n: [given.pages(n), _TINY]),
        "train": (4, "pages", lambda n: [f"data.path={given.pages(n)}", _TINY]),
        "eval": (4, "pages", lambda n: [f"benchmark.path={given.pages(n)}", _TINY, _BRIEF]),
        "experiment": (4, "pages", lambda n: ["data=untuned", f"benchmark.path={given.pages(n)}", _TINY, _BRIEF]),
        "score": (200, "pages", given.predictions),
        "report": (2, "runs", lambda n: [given.runs(n)]),
        "ocr": (4, "pages", lambda n: [given.pdf(n), _TINY, _BRIEF]),
        "train_reader": (3, "steps", lambda n: [given.pages(4), f"recogniser.steps={n}"]),
        "corpus": (16, "pages", lambda n: [given.pdf(n)]),
        "crawl": (20, "articles", given.wiki),
        "refiner": (
            4,
            "articles",
            lambda n: [
                given.markdown(n),
                f"model.path={given.model}",
                f"pairs={4 * n}",
                "test_pairs=1",
                "characters=60",
            ],
        ),
        "study": (2, "texts", lambda n: [f"model.path={given.model}", *given.study(n)]),
        "figures": (12, "pages", given.scans),
        "finder": (3, "steps", lambda n: [str(given.data / "figures/ndl"), f"detector.steps={n}"]),
        "demo": (10, "steps", lambda n: [f"steps={n}"]),
    }


def measured(data: Path, only: list[str] | None, folder: Path) -> Iterator[dict[str, str]]:
    data = data.absolute()
    with chdir(folder), serving(_Wiki()) as wiki:
        cases = _cases(_Inputs(data, wiki))
        assert cases.keys() == VERBS.keys()
        for verb in only or cases:
            size, unit, words_for = cases[verb]
            commands, calls, peaks = [], [], []
            for count in (size, 10 * size):
                seconds, peak = timed([*_JDOCOCR, verb, *(words := words_for(count)), f"out={verb}/command{count}"])
                commands.append(f"{seconds:.1f}")
                peaks.append(f"{peak / 1e9:.2f}")
                calls.append(f"{_as_call([verb, *words, f'out={verb}/call{count}']):.1f}")
            row = {"Verb": f"`{verb}`", "Input": f"{size:,} / {10 * size:,} {unit}", "Command, s": " / ".join(commands)}
            yield row | {"From Python, s": " / ".join(calls), "Peak GB": " / ".join(peaks)}


def timed(command: list) -> tuple[float, int]:
    """Seconds, and the peak resident memory of all its processes, in which what they share counts for each."""
    started, peak = time.perf_counter(), 0
    with Path("log").open("w") as log:
        job = psutil.Popen(command, stdout=log, stderr=log)
    while job.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(process.memory_info().rss for process in [job, *job.children(recursive=True)]))
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            job.wait(0.2)
    assert not job.returncode, Path("log").read_text()[-2000:]
    return time.perf_counter() - started, peak


def _as_call(words: list[str]) -> float:
    """The verb's function, already imported, on the settings that the command line makes of these words."""
    configs, function = [], pkgutil.resolve_name(VERBS[words[0]].function)
    with mock.patch.object(compose, "pkgutil", mock.Mock(resolve_name=lambda _: configs.append)):
        main(None, words)
    started = time.perf_counter()
    _quietly(function, configs[0])
    return time.perf_counter() - started


def _quietly(function: Callable, *arguments: object) -> None:
    with redirect_stdout(None):
        function(*arguments)
