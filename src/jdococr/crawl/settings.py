"""What `jdococr crawl` takes."""

from dataclasses import dataclass, field

from jdococr.runtime.checked import Count, Natural, Url
from jdococr.runtime.outputs import JobConfig


@dataclass
class CrawlConfig(JobConfig):
    # The categories, with or without "Category:".
    paths: list[str] = field(default_factory=list)
    # How many levels of subcategories to follow.
    depth: Natural = 3
    # Stop after this many articles. Those nearest to the categories come first.
    max_articles: Count = 20_000
    # The address of the wiki's API.
    url: Url = "https://ja.wikipedia.org/w/api.php"
    # An address or a page where the wiki's operators can reach you. Wikimedia's sites need one.
    contact: str | None = None
