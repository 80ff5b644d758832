# @package _global_
defaults:
  - override /model: qwen25vl
  - override /data: untuned
