"""OCR2Corpus: OCR output and PDFs become a clean Markdown corpus."""
