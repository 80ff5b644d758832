# @package _global_
# Two thirds pages that look like real documents, and a third the paper's. `experiment` makes the first;
# `train` takes them from data.path=. To add pages from `jdococr label`:
# mix.paths=llm-jp/Synth-JDoc,my_pages mix.weights=0.25,0.25. Its effect has not been measured.
defaults:
  - override /model: qwen3vl
  - override /data: real

model:
  trim: true

mix:
  paths: [llm-jp/Synth-JDoc]
  weights: [0.33]
