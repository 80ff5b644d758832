"""Measurements of the built-in reader on real scans."""
