"""Reading texts, and splitting them into passages that each fill a page."""
