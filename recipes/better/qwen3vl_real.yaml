# @package _global_
# Pages that look like real documents, alone: beside the paper's rows, it shows what the preset is worth.
# Give synth.paths= your texts. Its effect on scores has not been measured.
defaults:
  - override /model: qwen3vl
  - override /data: real

synth:
  pages: 18000
