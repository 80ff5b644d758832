"""The corpus rules and the refiner, on documents whose Markdown is known."""
