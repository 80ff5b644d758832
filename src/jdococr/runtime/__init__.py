"""What every job needs: files, output folders, the resume log, progress, workers, HTTP, W&B and HTML pages."""
