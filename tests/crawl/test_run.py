from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.samples import read_jsonl
from tests.servers import JsonServer, serving

pytest.importorskip("bs4")
TREE = {
    "Category:会計": ["簿記", "転送", "Category:監査", "A/B 勘定"],
    "Category:監査": ["簿記", "監査人", "Category:会計", "Category:深い"],
    "Category:深い": ["奥"],
}
TITLES = sorted({title for members in TREE.values() for title in members})
HTML = """<div class="mw-parser-output"><div class="hatnote">別の記事</div>
<table class="infobox"><tr><td>箱</td></tr></table>
<p><b>簿記</b>とは、記録である<sup class="reference">[1]</sup>。\n</p>
<div class="mw-heading mw-heading2"><h2>種類</h2></div><ul><li>単式</li><li>複式</li></ul>
<table class="wikitable"><tbody><tr><th>借方</th><th>貸方</th></tr><tr><td>甲|乙</td><td>100</td></tr></tbody></table>
<div class="mw-heading mw-heading2"><h2>脚注</h2></div><h3>注</h3><p>注記。</p><h2>歴史</h2><p>古い。</p></div>"""


class Wiki(JsonServer):
    """Gives one member a request, so that every listing has to be continued."""

    def reply(self, path, body):
        query = dict(parse_qsl(urlsplit(path).query))
        if query["action"] == "parse":
            redirect = '<div class="redirectMsg"><p>転送先:</p></div>'
            return 200, {"parse": {"revid": 7, "text": redirect if TITLES[int(query["pageid"])] == "転送" else HTML}}
        members, place = TREE.get(query["cmtitle"], []), int(query.get("cmcontinue", 0))
        found = [
            {"pageid": TITLES.index(t), "title": t, "ns": 14 * t.startswith("Category")}
            for t in members[place : place + 1]
        ]
        return 200, {"query": {"categorymembers": found}} | (
            {"continue": {"cmcontinue": place + 1}} if place + 1 < len(members) else {}
        )


def test_categories_to_a_depth_each_article_once(jdococr, refusal, tmp_path):
    with serving(Wiki()) as wiki:
        words = ("crawl", f"url={wiki.url}/w/api.php", "out=out")
        jdococr(*words, "会計", "depth=1")
        rows = read_jsonl(tmp_path / "out/articles.jsonl")
        assert [row["title"] for row in rows] == ["簿記", "A/B 勘定", "監査人"]
        assert (tmp_path / "out" / rows[0]["file"]).read_text() == (
            "# 簿記\n\n簿記とは、記録である。\n\n## 種類\n\n- 単式\n- 複式\n\n"
            "| 借方 | 貸方 |\n| --- | --- |\n| 甲\\|乙 | 100 |\n\n## 歴史\n\n古い。\n"
        )
        wiki.requests.clear()
        jdococr(*words, "会計", "depth=2")
        assert sum("action=parse" in request["path"] for request in wiki.requests) == 2
        assert "check its name" in refusal(*words[:2], "会系")


def test_it_waits_when_the_wiki_says_so(jdococr, tmp_path):
    class Busy(Wiki):
        def reply(self, path, body):
            busy = {1: (429, {}), 2: (200, {"error": {"code": "maxlag", "info": "lagged"}})}.get(len(self.requests))
            return (*busy, {"Retry-After": "0"}) if busy else super().reply(path, body)

    with serving(Busy()) as wiki:
        assert jdococr("crawl", "深い", f"url={wiki.url}/w/api.php", "contact=https://example.org").startswith(
            "1 articles"
        )
    assert wiki.requests[0]["headers"]["User-Agent"].endswith("(https://example.org)")


def test_wikimedia_is_not_crawled_without_contact_details(refusal, monkeypatch):
    monkeypatch.setattr("jdococr.crawl.run.Wiki", None)
    assert "add contact=" in refusal("crawl", "会計")
