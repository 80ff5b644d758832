# @package _global_
model:
  path: Qwen/Qwen3-14B
