"""Text with its place on the page, and how that is recovered from a PDF."""
