"""Turning page images into text with a model."""
