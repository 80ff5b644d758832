"""The characters of JIS X 0208, by the first byte of their rows in EUC-JP."""

from collections.abc import Iterable


def jis_characters(rows: Iterable[int]) -> str:
    codes = (bytes([row, cell]) for row in rows for cell in range(0xA1, 0xFF))
    return "".join(code.decode("euc_jp", "ignore") for code in codes)
