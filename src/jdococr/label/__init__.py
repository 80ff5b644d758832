"""Page sets from the text layers of PDFs."""
