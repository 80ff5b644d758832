"""What `model.trim=true` saves, whether it cuts a character, and whether models read as well with it."""
