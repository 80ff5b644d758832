"""Stage 1, which decides the content of a page: its title, paragraphs and figures."""
