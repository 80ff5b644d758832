# @package _global_
# The paper blames Gemma 3's failure on its one 896 px square. Pan-and-scan adds crops of an oblong page, so that
# A4 is also seen as two halves, at three times the image tokens. Its effect on scores has not been measured.
defaults:
  - override /model: gemma3
  - override /data: synthjdoc

model:
  max_crops: 4
  trim: true
