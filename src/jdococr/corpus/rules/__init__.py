"""Rules that convert page layouts to Markdown, without a model. `convert` applies them in order."""
