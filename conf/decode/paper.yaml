# The authors' decoding: greedy, with the family's repetition penalty.
name: paper
