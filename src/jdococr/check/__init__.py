"""Checking a page set or the machine for problems that would ruin a long job."""
