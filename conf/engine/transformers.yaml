# The model runs in this process.
name: transformers
