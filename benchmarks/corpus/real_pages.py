"""Checks on pages of other people's PDFs, in the manner of olmOCR-Bench.

A model wrote the checks in `checks/` from the page images. Each is judged against the Markdown of the whole document,
after NFKC and without white space, so that a converter's spacing and markup do not count.
"""

import gzip
import hashlib
import html
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

from benchmarks.corpus.rules import timed_conversions
from jdococr.metrics.text import normalise
from jdococr.runtime.files import Row, read_log
from jdococr.runtime.text import read_text

CHECKS = Path(__file__).parent / "checks"
SPLITS = ("development", "held_out", "held_out_2")
_STEPS = {"left": (0, -1), "right": (0, 1), "above": (-1, 0), "below": (1, 0)}
_TAG = re.compile(r"</?(?:br|su[pb]|u|mark|b|i)\s*/?>|<!--.*?-->")
# A heading may have this many characters besides the words of its check, such as its number.
_MAX_EXTRA = 12


class Output:
    """What a converter wrote for one document."""

    def __init__(self, written: str, is_markdown: bool = True) -> None:
        self.blocks: list[tuple[str, str]] = [] if is_markdown else [("p", normalise(written))]
        self.tables: list[list[list[str]]] = []
        # Without this, the parser would take a footnote for the definition of a link, and drop it.
        written, tag = re.sub(r"(?<!\\)\[\^\d+\]:?", "", written), "p"
        for token in MarkdownIt().enable(["table", "strikethrough"]).parse(written) if is_markdown else ():
            if token.type == "table_open":
                self.tables.append([])
            elif token.type == "tr_open":
                self.tables[-1].append([])
            elif token.type == "list_item_open" and token.info:
                self.blocks.append(("li", token.info + token.markup))
            elif token.type.endswith("_open"):
                tag = token.tag
            elif token.type == "inline":
                # Next to Japanese, ** is often not parsed as emphasis. That is not held against a converter.
                text = "".join(part.content for part in token.children or ()).replace("**", "")
                self.blocks.append((tag, text := normalise(html.unescape(_TAG.sub("", text)))))
                if tag in ("td", "th"):
                    self.tables[-1][-1].append(text)
            elif token.content:
                self.blocks.append(("pre", normalise(_TAG.sub("", token.content))))

    @cached_property
    def text(self) -> str:
        return "".join(text for _, text in self.blocks)

    def passes(self, check: Row) -> bool:
        text = normalise(check.get("text", ""))
        headings = [heading for tag, heading in self.blocks if re.fullmatch(r"h\d", tag) and text in heading]
        match check["type"]:
            case "present":
                return text in self.text
            case "absent":
                return self.text.count(text) <= check["max"]
            case "before":
                return 0 <= self.text.find(normalise(check["first"])) < self.text.rfind(normalise(check["second"]))
            case "heading":
                return any(len(heading) <= len(text) + max(_MAX_EXTRA, len(text)) for heading in headings)
            case "not_heading":
                return text in self.text and not headings
        return all(normalise(check[side]) in self._neighbours(text, *_STEPS[side]) for side in _STEPS if side in check)

    def _neighbours(self, text: str, down: int, across: int) -> Iterator[str]:
        """Yield the nearest filled cell in one direction from each cell that has this text."""
        for rows in self.tables:
            cells = {(y, x): cell for y, row in enumerate(rows) for x, cell in enumerate(row)}
            for y, x in (place for place, cell in cells.items() if cell == text):
                line = (cells.get((y + step * down, x + step * across)) for step in range(1, len(cells)))
                yield next(filter(None, line), "")


def debian_pdfs(folder: Path) -> Path:
    """Fetch the PDFs of Debian's documentation that `folder` lacks, with apt-get. Nothing is installed."""
    for row in read_log(CHECKS / "debian.jsonl"):
        if not (path := folder / row["pdf"].removeprefix("debian/")).exists():
            if not (unpacked := path.parent / "unpacked").exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(["apt-get", "download", row["package"]], cwd=path.parent, check=True)
                subprocess.run(["dpkg", "-x", next(path.parent.glob("*.deb")), unpacked], check=True)
            data = (unpacked / row["member"]).read_bytes()
            path.write_bytes(gzip.decompress(data) if row["member"].endswith(".gz") else data)
        if hashlib.sha256(path.read_bytes()).hexdigest() != row["sha256"]:
            raise SystemExit(f"{path} is not the file that the checks describe; take {row['package']} {row['version']}")
    return folder


def pdf_path(name: str, data: Path, debian: Path) -> Path:
    return debian / name.removeprefix("debian/") if name.startswith("debian/") else data / name


def failures(checks: list[Row], out: Path, is_markdown: bool = True) -> list[Row]:
    """Return the checks that fail. A document that was not converted has no text."""
    files = {name: out / f"{Path(name).stem}.md" for name in {check["pdf"] for check in checks}}
    outputs = {name: Output(read_text(file) if file.exists() else "", is_markdown) for name, file in files.items()}
    return [check for check in checks if not outputs[check["pdf"]].passes(check)]


def measured(split: str, data: Path, debian: Path, peer: str | None, folder: Path) -> Iterator[dict[str, str]]:
    checks, debian = read_log(CHECKS / f"{split}.jsonl"), debian_pdfs(debian)
    paths = sorted({pdf_path(check["pdf"], data, debian) for check in checks})

    def groups(rows: list[Row]) -> Counter[str]:
        directions = ("vertical" if row["vertical"] else "horizontal" for row in rows)
        return Counter(["all"] * len(rows)) + Counter(directions) + Counter(row["type"] for row in rows)

    for converter, out, seconds in timed_conversions(paths, peer, folder):
        failed = groups(failures(checks, out, converter != "pdftotext"))
        passed = {f"{name} ({count})": f"{count - failed[name]}" for name, count in groups(checks).items()}
        yield {"": converter, "Passed": f"{1 - failed['all'] / len(checks):.1%}", **passed, "Seconds": f"{seconds:.1f}"}
