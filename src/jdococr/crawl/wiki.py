"""A MediaWiki's API, asked one thing at a time and more slowly when it says so."""

import re
import time
from collections.abc import Iterator, Sequence
from importlib import metadata

import httpx

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.files import Row

_ARTICLES, _CATEGORIES = 0, 14
_ATTEMPTS, _LONGEST_WAIT_S = 6, 120


class Wiki:
    def __init__(self, url: str, contact: str | None) -> None:
        agent = f"jdococr/{metadata.version('jdococr')}" + (f" ({contact})" if contact else "")
        self._url = url
        self.client = httpx.Client(headers={b"User-Agent": agent.encode()}, timeout=60, follow_redirects=True)

    def articles(self, categories: Sequence[str], depth: int) -> Iterator[Row]:
        """Each once, level by level. Categories may contain each other."""
        level = ["Category:" + re.sub("^(category|カテゴリ):", "", name, flags=re.IGNORECASE) for name in categories]
        seen = set(level)
        for height in range(depth + 1):
            below = []
            for category in level:
                members = list(self._members(category))
                if not members and not height:
                    raise Halt(f"{category} is empty or is not in this wiki; check its name")
                for member in (member for member in members if member["title"] not in seen):
                    seen.add(member["title"])
                    if member["ns"] == _CATEGORIES:
                        below.append(member["title"])
                    else:
                        yield member
            level = below

    def article(self, page_id: int) -> Row:
        """Its `title`, `revid` and HTML `text`."""
        optional_params = {"pageid": page_id, "prop": "text|revid", "disableeditsection": 1, "disabletoc": 1}
        return dict(self._ask({"action": "parse", **optional_params})["parse"])

    def _members(self, category: str) -> Iterator[Row]:
        query = {"action": "query", "list": "categorymembers", "cmtitle": category, "cmlimit": "max"}
        further: Row | None = {"cmnamespace": f"{_ARTICLES}|{_CATEGORIES}"}
        while further:
            query |= further
            reply = self._ask(query)
            yield from reply["query"]["categorymembers"]
            further = reply.get("continue")

    def _ask(self, query: Row) -> Row:
        for attempt in range(_ATTEMPTS):
            wait = str(2**attempt)
            try:
                reply = self.client.get(self._url, params=query | {"format": "json", "formatversion": 2, "maxlag": 5})
                wait, said = reply.headers.get("Retry-After", wait), f"HTTP {reply.status_code}"
                if reply.status_code < 500 and reply.status_code != 429:
                    answer: Row = reply.raise_for_status().json()
                    if "error" not in answer:
                        return answer
                    if answer["error"]["code"] not in ("maxlag", "ratelimited"):
                        raise UserError(f"the wiki says: {answer['error']['info']}")
            except (httpx.HTTPStatusError, ValueError) as error:
                raise Halt(
                    f"{self._url} refuses or is no wiki's API ({first_line(error)}); check url= and contact="
                ) from None
            except httpx.TransportError as error:
                said = first_line(error)
            if attempt < _ATTEMPTS - 1:
                time.sleep(min(int(wait) if wait.isdigit() else 2**attempt, _LONGEST_WAIT_S))
        raise Halt(f"{self._url} does not answer ({said}); run the same command later, and it goes on from here")
