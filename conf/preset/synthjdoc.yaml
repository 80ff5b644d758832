# The Synth-JDoc paper's pages.
name: synthjdoc
