"""From page sets to micro-batches: the preflight scan, the order of pages, the plan and the loader."""
