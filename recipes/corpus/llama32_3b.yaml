# @package _global_
model:
  path: meta-llama/Llama-3.2-3B
