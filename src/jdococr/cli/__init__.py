"""The command line. Hydra stops here: below are dataclasses and plain functions."""
