# @package _global_
defaults:
  - override /model: internvl3
  - override /data: untuned
