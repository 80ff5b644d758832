# @package _global_
defaults:
  - override /model: qwen3vl
  - override /data: control
