"""The characters of JIS X 0208. A row is named by its first byte in EUC-JP."""

from collections.abc import Iterable


def jis_characters(rows: Iterable[int]) -> str:
    codes = (bytes([row, cell]) for row in rows for cell in range(0xA1, 0xFF))
    return "".join(code.decode("euc_jp", "ignore") for code in codes)
