"""From sheets to Markdown, without a model."""
