"""Stage 2: setting the elements in a browser, and proving that the picture shows the label."""
