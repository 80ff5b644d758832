"""Stage 2, which renders the elements in a browser and verifies that the image shows the label."""
