# @package _global_
# The paper's million pixels shrink A4 to about 100 dpi, where 8 pt type keeps 11 px. Three times as many give
# 175 dpi, at up to three times the image tokens. Its effect on scores has not been measured.
defaults:
  - override /model: qwen3vl
  - override /data: synthjdoc

model:
  max_pixels: 3010560
  trim: true
