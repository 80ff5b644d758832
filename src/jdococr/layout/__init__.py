"""Layout analysis: from glyphs with their positions to lines, tables and reading order. Read it in this order:

1. `page` defines the result (`Box`, `Line`, `Table` and `PageLayout`), and `glyphs` the input.
2. `lines` groups glyphs into runs, and runs into lines. It also finds ruby and superscripts.
3. `reading_order` finds columns and tiers, and puts lines in reading order.
4. `tables` finds tables, and `margins` finds lines that may be running heads or page numbers.
5. `pdf_text` and `drawings` read a PDF page, and `pdf` builds a `PageLayout` from what they return.
"""
