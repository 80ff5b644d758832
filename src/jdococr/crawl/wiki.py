"""A client for MediaWiki's API. It sends one request at a time, and waits when the wiki asks it to."""

import re
from collections.abc import Iterator, Sequence
from importlib import metadata

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.files import Row

_ARTICLES, _CATEGORIES = 0, 14
_ATTEMPTS, _MAX_WAIT_S = 6, 120


class _Busy(Exception):
    def __init__(self, reason: str, retry_after: str = "") -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Wiki:
    def __init__(self, url: str, contact: str | None) -> None:
        agent = f"jdococr/{metadata.version('jdococr')}" + (f" ({contact})" if contact else "")
        self._url = url
        self.client = httpx.Client(headers={b"User-Agent": agent.encode()}, timeout=60, follow_redirects=True)

    def articles(self, categories: Sequence[str], depth: int) -> Iterator[Row]:
        """Yield each article once, breadth first. Categories may contain each other."""
        level = ["Category:" + re.sub("^(category|カテゴリ):", "", name, flags=re.IGNORECASE) for name in categories]
        seen = set(level)
        for level_number in range(depth + 1):
            below = []
            for category in level:
                members = list(self._members(category))
                if not members and not level_number:
                    raise Halt(f"{category} is empty or is not in this wiki; check its name")
                for member in (member for member in members if member["title"] not in seen):
                    seen.add(member["title"])
                    if member["ns"] == _CATEGORIES:
                        below.append(member["title"])
                    else:
                        yield member
            level = below

    def article(self, page_id: int) -> Row:
        """Return the article's `title`, `revid` and HTML `text`."""
        params = {"pageid": page_id, "prop": "text|revid", "disableeditsection": 1, "disabletoc": 1}
        return dict(self._ask({"action": "parse", **params})["parse"])

    def _members(self, category: str) -> Iterator[Row]:
        query = {"action": "query", "list": "categorymembers", "cmtitle": category, "cmlimit": "max"}
        continuation: Row | None = {"cmnamespace": f"{_ARTICLES}|{_CATEGORIES}"}
        while continuation:
            query |= continuation
            reply = self._ask(query)
            yield from reply["query"]["categorymembers"]
            continuation = reply.get("continue")

    def _ask(self, query: Row) -> Row:
        retrying = Retrying(
            retry=retry_if_exception_type(_Busy), stop=stop_after_attempt(_ATTEMPTS), wait=_wait_s, reraise=True
        )
        try:
            return retrying(self._ask_once, query)
        except _Busy as busy:
            raise Halt(f"{self._url} does not answer ({busy}); run the same command later, and it resumes") from None

    def _ask_once(self, query: Row) -> Row:
        try:
            reply = self.client.get(self._url, params=query | {"format": "json", "formatversion": 2, "maxlag": 5})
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
            raise _Busy(first_line(error)) from None
        raise _Busy(f"HTTP {reply.status_code}", reply.headers.get("Retry-After", ""))


def _wait_s(state: RetryCallState) -> float:
    """Wait as long as the wiki asks, or else back off exponentially."""
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", "")
    return min(int(asked) if asked.isdigit() else 2 ** (state.attempt_number - 1), _MAX_WAIT_S)
