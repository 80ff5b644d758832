"""What `jdococr crawl` takes."""

from dataclasses import dataclass, field

from jdococr.errors import require_at_least
from jdococr.runtime.client import require_url
from jdococr.runtime.outputs import JobConfig


@dataclass
class CrawlConfig(JobConfig):
    # The categories, with or without "Category:".
    paths: list[str] = field(default_factory=list)
    # How many levels of subcategories to follow.
    depth: int = 3
    # Stop after this many articles. Those nearest to the categories come first.
    max_articles: int = 20_000
    # The address of the wiki's API.
    url: str = "https://ja.wikipedia.org/w/api.php"
    # An address or a page where the wiki's operators can reach you. Wikimedia asks for one, and may refuse without.
    contact: str | None = None

    def __post_init__(self) -> None:
        require_at_least(0, "", self, "depth")
        require_at_least(1, "", self, "max_articles")
        require_url("url", self.url)
