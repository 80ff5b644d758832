"""The downstream study of OCR2Corpus: does a corpus teach a language model anything?"""
