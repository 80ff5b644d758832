"""Markdown as it would be printed: its words, without its marks."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\A---\n(?:\w+:.*\n)(?:.*\n)*?---\n")
# Between Japanese letters CommonMark does not see `**「this」**` as emphasis, though its writer meant it.
_STRONG = re.compile(r"\*\*(\S[^*\n]*)\*\*")
# Tags are left as text, so nothing that was written is lost.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def read_markdown(text: str) -> tuple[str | None, list[str]]:
    """A heading that opens the text is its title. A list or a table is one paragraph, with a line for each entry."""
    tokens = _PARSER.parse(_FRONT_MATTER.sub("", text))
    blocks, joint = [], ""
    for token in tokens:
        if token.level == 0 and token.nesting >= 0:
            blocks.append("")
            joint = ""
        if token.type == "list_item_open":
            joint = f"\n{token.info}{token.markup} " if token.info else "\n・"
        elif token.type == "tr_open":
            joint = "\n"
        elif token.type in ("inline", "fence", "code_block"):
            blocks[-1] += joint + (_words(token) if token.type == "inline" else token.content)
            joint = "\n"
        elif token.type in ("td_close", "th_close"):
            joint = "\u3000"
    if len(blocks) > 1 and tokens[0].type == "heading_open":
        return blocks[0], blocks[1:]
    return None, blocks


def _words(inline: Token) -> str:
    parts = []
    for token in inline.children or ():
        if token.type in ("text", "code_inline"):
            parts.append(_STRONG.sub(r"\1", token.content) if token.type == "text" else token.content)
        elif token.type in ("softbreak", "hardbreak"):
            parts.append("\n")
    return "".join(parts)
