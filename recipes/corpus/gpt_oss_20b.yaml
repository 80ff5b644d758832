# @package _global_
# Its published weights are quantised, and are unpacked for training.
model:
  path: openai/gpt-oss-20b
