"""The command line. Only this package uses Hydra; the verbs take dataclasses and are plain functions."""
