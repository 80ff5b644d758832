"""`jdococr crawl`: a Markdown file for each article, and `articles.jsonl` with the source of each."""

import re
from itertools import islice
from operator import itemgetter
from pathlib import Path
from urllib.parse import urlsplit

from jdococr.crawl.settings import CrawlConfig
from jdococr.crawl.wiki import Wiki
from jdococr.errors import UserError, require_extra
from jdococr.runtime.bulk import ERRORS, Failures
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import FORMAT, Row, to_utf8
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress
from jdococr.runtime.resume import ResumeLog

ARTICLES = "articles.jsonl"
_WIKIMEDIA = re.compile(r"(^|\.)(wik(ipedia|isource|ibooks|inews|iquote|iversity|ivoyage|imedia|tionary))\.org$")


def crawl(config: CrawlConfig) -> Path:
    """Fetch the articles that are not there yet."""
    if not config.paths:
        raise UserError("no category was named; give one or more, as in jdococr crawl 会計 簿記")
    if not (config.contact or "").strip() and _WIKIMEDIA.search(str(urlsplit(config.url).hostname)):
        raise UserError("Wikimedia allows only 10 requests a minute without contact details; add contact=YOUR_EMAIL")
    require_extra("crawl", "bs4", "jdococr crawl")
    from jdococr.crawl.article import as_markdown

    record = JobRecord("crawl", f"crawl-{config.paths[0]}", {"categories": sorted(config.paths), "url": config.url})
    folder, wiki, failures = record.folder(config), Wiki(config.url, config.contact), Failures()

    with wiki.client, record.resume(folder, (ARTICLES, ERRORS)):
        log, files = ResumeLog(folder / ARTICLES, "id"), OutputFiles(folder)
        log.keep([row["id"] for row in log.rows() if (folder / row["file"]).exists()])
        with progress("listing", config.max_articles, unit="articles", delay_s=2) as bar:
            members = []
            for member in islice(wiki.articles(config.paths, config.depth), config.max_articles):
                members.append(member)
                bar.update()

        def fetch(member: Row) -> tuple[int, str | None]:
            """Return the article's revision and its Markdown. A category may also list redirects, which have none."""
            html, revision = itemgetter("text", "revid")(wiki.article(member["pageid"]))
            return revision, None if 'class="redirectMsg"' in html else as_markdown(member["title"], html)

        waiting = [member for member in members if member["pageid"] not in log]
        bar = progress("fetching", len(members), len(members) - len(waiting), unit="articles")
        for member, (revision, markdown) in failures.run(fetch, waiting, 1, bar, itemgetter("title")):
            if markdown is not None:
                name = f"{int(member['pageid'])}-" + re.sub(r"\W+", "_", member["title"])[:60] + ".md"
                files.write(name, [to_utf8(markdown)])
                url = f"{config.url.rpartition('/')[0]}/index.php?oldid={revision}"
                log.add({"format": FORMAT, "id": member["pageid"], "title": member["title"], "file": name, "url": url})
        more = " The categories may have more; raise max_articles= for them." * (len(members) == config.max_articles)
        print(f"{len(log):,} articles are in {folder}.{more}", *files.notes(), sep="\n")
        failures.raise_if_any(folder, len(members) - len(failures.rows))
    return folder
