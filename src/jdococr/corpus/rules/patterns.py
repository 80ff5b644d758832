"""Patterns that show a line's role from its text alone."""

import re

from jdococr.layout.page import SUP_END, SUP_START

_NUMBER = "[0-9０-９]+"
_KANJI_NUMBER = "[〇一二三四五六七八九十百千]+"
_ANY_NUMBER = f"(?:{_NUMBER}|{_KANJI_NUMBER})"

SENTENCE_END = re.compile(f'[。．！？!?.][」』"”’]*(?:{SUP_START}[^{SUP_END}]*{SUP_END})?$|[」』]$')
PUNCTUATION = re.compile("[、。，．]|, ")
CAPTION = re.compile(
    rf"[(（【\[]?(?:図表|図|表|写真|Fig\.?|Figure|Table|第(?={_ANY_NUMBER}[図表]))\s*"
    rf"(?:{_ANY_NUMBER}|[Ⅰ-ⅫIVX]+)(?:[-‐−－.．]{_NUMBER})*[図表]?(?:[)）】\]:：.．\s]|$)"
)
# This matches the label of a list item, with the space that separates it from the text.
ITEM = re.compile(
    rf"[•●○◯■□◆◇▪◦①-⑳]|・\s*\S"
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
DIVISIONS = "編部章節款項"
DIVISION = re.compile(rf"第\s*{_ANY_NUMBER}\s*([{DIVISIONS}])(?:\s|$)")
NUMBERS = re.compile(_ANY_NUMBER)
