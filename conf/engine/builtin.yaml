# The built-in reader, which needs no model, GPU or network.
name: builtin
