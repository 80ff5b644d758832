"""Wikipedia categories as clean Markdown."""
