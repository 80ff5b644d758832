# @package _global_
# Loops are the gap between the paper's raw CER of 43.9 and its 25.0 with repetition removed, and training on labels
# never shows a model its own. So the paper's model reads training pages, and is tuned against the loops it makes.
# It does not trim, because it starts from the paper's model and shares that training run.
# This has been measured only on a toy model; see docs/training.md.
defaults:
  - override /model: qwen3vl
  - override /data: synthjdoc

preference:
  mine_pages: 8000
