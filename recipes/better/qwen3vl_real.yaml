# @package _global_
# Pages that look like real documents, alone: beside the paper's rows, it shows what the preset is worth.
# They set JSSODa's texts, or synth.paths=. Its effect on scores has not been measured.
defaults:
  - override /model: qwen3vl
  - override /data: real

model:
  trim: true
