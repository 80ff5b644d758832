# @package _global_
defaults:
  - override /model: gemma3
  - override /data: untuned
