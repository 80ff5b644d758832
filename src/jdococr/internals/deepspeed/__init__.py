"""The private parts of DeepSpeed that training uses. They are why pyproject.toml allows only one minor version."""
