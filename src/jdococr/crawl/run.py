"""`jdococr crawl`: a Markdown file for each article, and `articles.jsonl` to credit them by."""

import logging
import re
from itertools import islice
from pathlib import Path

from jdococr.crawl.settings import CrawlConfig
from jdococr.crawl.wiki import Wiki
from jdococr.errors import UserError, require_extra
from jdococr.runtime.bulk import ERRORS, Failures, each
from jdococr.runtime.files import FORMAT, Row, append_rows, read_log, write_rows, write_text
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress

ARTICLES = "articles.jsonl"
log = logging.getLogger(__name__)


def crawl(config: CrawlConfig) -> Path:
    """Fetch the articles that are not there yet."""
    if not config.paths:
        raise UserError("no category was named; give one or more, as in jdococr crawl 会計 簿記")
    require_extra("crawl", "bs4", "jdococr crawl")
    from jdococr.crawl.article import as_markdown

    record = JobRecord("crawl", f"crawl-{config.paths[0]}", {"categories": sorted(config.paths), "url": config.url})
    folder, wiki, failures = record.folder(config), Wiki(config.url, config.contact), Failures()

    if not config.contact and "wikipedia.org" in config.url:
        log.warning("Wikimedia slows down those it cannot reach; give contact= an address or a page of yours.")

    def fetch(member: Row) -> Row | None:
        article = wiki.article(member["pageid"])
        if 'class="redirectMsg"' in article["text"]:  # a redirect may be in a category too
            return None
        name = f"{int(member['pageid'])}-" + re.sub(r"\W+", "_", member["title"])[:60] + ".md"
        write_text(folder / name, as_markdown(member["title"], article["text"]))
        address = f"{config.url.rpartition('/')[0]}/index.php?oldid={article['revid']}"
        return {"format": FORMAT, "id": member["pageid"], "title": member["title"], "file": name, "url": address}

    with wiki.client, record.resume(folder, (ARTICLES, ERRORS)):
        write_rows(
            folder / ARTICLES, done := [row for row in read_log(folder / ARTICLES) if (folder / row["file"]).exists()]
        )
        with progress("listing", config.max_articles, unit="articles", delay_s=2) as bar:
            members = []
            for member in islice(wiki.articles(config.paths, config.depth), config.max_articles):
                members.append(member)
                bar.update()
        known = {row["id"] for row in done}
        waiting = [member for member in members if member["pageid"] not in known]
        with progress("fetching", len(members), len(members) - len(waiting), unit="articles") as bar:
            for member, row in each(fetch, waiting, 1):
                if isinstance(row, UserError):
                    failures.add(member["title"], f"{member['title']}: {row}")
                elif row:
                    append_rows(folder / ARTICLES, [row])
                    known.add(row["id"])
                bar.update()
        more = " The categories may have more; raise max_articles= for them." * (len(members) == config.max_articles)
        print(f"{len(known):,} articles are in {folder}.{more}")
        failures.settle(folder, len(members) - len(failures.rows))
    return folder
