"""Layout analysis: from glyphs with their positions to lines, tables and reading order. Read it in this order:

1. `page` defines the result (`Line`, `Table` and `PageLayout`), `glyphs` the input, and `boxes` their geometry.
2. `runs` groups glyphs and decides their direction. `lines` joins runs, with `gutters` and `ruby`.
3. `reading_order` finds columns and tiers, and puts lines in reading order.
4. `tables` and `cells` find tables, `drawings` and `figure_text` find figures and their labels, and `margins` finds
   lines that may be running heads or page numbers.
5. `pdf_content` returns what a PDF page shows. It draws on `pdf_text`, `pdf_fonts` and `characters` for the text, on
   `pdf_objects` and `pdf_tags` for the rest, and on `visibility`.
6. `pdf` builds a `PageLayout` from that, and `scans` tells it whether the page is a scan.
"""
