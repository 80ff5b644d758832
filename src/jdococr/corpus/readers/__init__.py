"""Readers that turn each kind of input into page layouts."""
