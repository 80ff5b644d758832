"""A reader for Markdown that keeps the text and drops the markup."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\A---\n(?:\w+:.*\n)(?:.*\n)*?---\n")
# Between Japanese letters, CommonMark does not parse `**「this」**` as emphasis, although its author meant it so.
_STRONG = re.compile(r"\*\*(\S[^*\n]*)\*\*")
# HTML tags are kept as text, so nothing that the author wrote is lost.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def read_markdown(text: str) -> tuple[str | None, list[str]]:
    """Return the opening heading as the title, and the paragraphs. A list or a table is one paragraph of lines."""
    tokens = _PARSER.parse(_FRONT_MATTER.sub("", text))
    blocks, separator = [], ""
    for token in tokens:
        if token.level == 0 and token.nesting >= 0:
            blocks.append("")
            separator = ""
        if token.type == "list_item_open":
            separator = f"\n{token.info}{token.markup} " if token.info else "\n・"
        elif token.type == "tr_open":
            separator = "\n"
        elif token.type in ("inline", "fence", "code_block"):
            blocks[-1] += separator + (_inline_text(token) if token.type == "inline" else token.content)
            separator = "\n"
        elif token.type in ("td_close", "th_close"):
            separator = "\u3000"
    if len(blocks) > 1 and tokens[0].type == "heading_open":
        return blocks[0], blocks[1:]
    return None, blocks


def _inline_text(inline: Token) -> str:
    parts = []
    for token in inline.children or ():
        if token.type in ("text", "code_inline"):
            parts.append(_STRONG.sub(r"\1", token.content) if token.type == "text" else token.content)
        elif token.type in ("softbreak", "hardbreak"):
            parts.append("\n")
    return "".join(parts)
