"""The cores, memory and disk that this process may use, which a scheduler or a container may limit."""

import ctypes
import os
import shutil
from pathlib import Path

import psutil

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def host_memory_bytes() -> int:
    limits = [file.read_text().strip() for file in _CONTAINER_LIMITS if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def free_disk_bytes(path: Path) -> int:
    """Return the free space of the disk on which `path` is, or would be."""
    return shutil.disk_usage(next(place for place in (path, *path.absolute().parents) if place.exists())).free


def release_freed_memory() -> None:
    """Return freed memory to the system. glibc keeps it for each thread, and page images add up to gigabytes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
