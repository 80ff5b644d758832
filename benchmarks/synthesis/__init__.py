"""The generator against the method of the Synth-JDoc paper, and its pages against independent checks."""
