# The built-in reader, unless a model is named, which then runs in this process.
name: auto
