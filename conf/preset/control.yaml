# The ablations' control: with the same seed, their pages with nothing painted over.
name: control
