"""Patterns that show a line's role from its text alone."""

import re

from jdococr.layout.page import SUP_END, SUP_START

_NUMBER = "[0-9０-９]+"
_KANJI_NUMBER = "[〇一二三四五六七八九十百千]+"
_ANY_NUMBER = f"(?:{_NUMBER}|{_KANJI_NUMBER})"

SENTENCE_END = re.compile(f'[。．！？!?.][」』"”’]*(?:{SUP_START}[^{SUP_END}]*{SUP_END})?$|[」』]$')
PUNCTUATION = re.compile("[、。，．]|, ")
# A bullet is often the one character of a font that does not name it.
BULLETS = "〓•●○◯〇■□◆◇▪◦・▶►▷➢✓❖⋆"
# This matches the label of a list item, with the space that separates it from the text.
ITEM = re.compile(
    rf"[•●○◯■□◆◇▪◦▶►▷➢✓❖①-⑳]|〓[^〓]|・\s*\S"
    rf"|(?:第?{_ANY_NUMBER}[条項号]?(?:の{_ANY_NUMBER})*|注{_NUMBER}|[ア-ン]|[(（]\w{{1,3}}[)）])　"
    rf"|(?:{_NUMBER}[.)]|[(\[]{_NUMBER}\]?\)?|[-–*])\s"
)
NOTE_LABEL = re.compile(
    rf"{SUP_START}(?P<raised>[^{SUP_END}]{{1,8}}){SUP_END}\s*"
    rf"|(?P<plain>[(（\[［〔【]?(?:(?:[※*＊∗†‡]+|原?[注註]|訳注)\s*{_ANY_NUMBER}|[※*＊∗†‡]+|[注註](?=[\s)）:：])"
    rf"|\d{{1,3}}(?![\d年月日時分人個件円万億%％,]|[.．]\d))[)）\]］〕】]?)[.．:：]?\s*"
)
PAGE_NUMBER = re.compile(
    rf"[\s\-‐–—―−－ー~〜・(（\[<〈|]*(?:p\.?|page|第)?\s*(?:{_ANY_NUMBER}|[ivxl]{{1,6}})"
    rf"(?:\s*(?:[/／-]|of)\s*{_NUMBER})?\s*(?:頁|ページ)?[\s\-‐–—―−－ー~〜・)）\]>〉|]*",
    re.IGNORECASE,
)
LEADER = re.compile(r"(?:[.・…‥·] ?){4}")
NUMBERS = re.compile(_ANY_NUMBER)
# This matches a whole line in brackets, such as the caption of a law's article.
BRACKETED = re.compile(r"[(（][^()（）。]+[)）]|[<＜〈《][^<＜。]+[>＞〉》]|[【〔［\[][^【〔［\[。]+[】〕］\]]")
DIVISIONS = "編部章節款項"
DIVISION = re.compile(rf"第\s*{_ANY_NUMBER}\s*([{DIVISIONS}])(?:の{_ANY_NUMBER})*(?:\s|$)")

_BRANCHES = f"(?:の{_ANY_NUMBER})*"
# These are the labels of sections, from the highest rank down. The first ones are named as sections by their wording.
_NAMED_LABELS = (
    *(rf"第\s*({_ANY_NUMBER})\s*{unit}{_BRANCHES}(?:\s|$)" for unit in DIVISIONS),
    rf"(?:別[表紙添記]|様式)第?\s*({_ANY_NUMBER}){_BRANCHES}号?(?:\s|$|[(（])|[附付]\s*則()(?:\s|$)",
    r"()(?:[<＜][^<＜。]+[>＞]|【[^【。]+】)$",
    rf"(?:第|区分)\s*({_ANY_NUMBER}){_BRANCHES}\s",
)
_NUMBER_LABELS = (
    r"([Ⅰ-Ⅻ])[\s.．]",
    rf"([0-9０-９]{{2}})(?<=0.|０.){_BRANCHES}\s",
    rf"({_KANJI_NUMBER}){_BRANCHES}[\s、]",
    rf"({_NUMBER}){_BRANCHES}(?:\s|[.．、](?!\d))",
    rf"{_NUMBER}[.．\-－−]({_NUMBER})[.．]?\s",
    rf"{_NUMBER}[.．\-－−]{_NUMBER}[.．\-－−]({_NUMBER})[.．]?\s",
    rf"{_NUMBER}(?:[.．]{_NUMBER}){{2}}[.．]({_NUMBER})[.．]?\s",
    rf"[(（]({_NUMBER})[)）]",
    r"()[(（][^()（）。]+[)）]$",
)
_SECTION_LABELS = [re.compile(label) for label in (*_NAMED_LABELS, *_NUMBER_LABELS)]
LAST_NAMED_DEPTH = len(_NAMED_LABELS)


def section_label(text: str) -> tuple[int, str] | None:
    """Return the depth, from 1, of the label that the text starts with, and the label's number."""
    for depth, pattern in enumerate(_SECTION_LABELS, 1):
        if label := pattern.match(text):
            return depth, label[1] or ""
    return None
