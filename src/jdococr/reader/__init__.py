"""The built-in reader, which finds a page's lines, reads their characters and hands them to the layout code."""
