"""One module a trainer. Each runs in a process, and an environment, of its own: `python -m MODULE JOB_FILE`."""
