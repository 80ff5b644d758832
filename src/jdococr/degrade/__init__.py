"""Damaged copies of a benchmark."""
