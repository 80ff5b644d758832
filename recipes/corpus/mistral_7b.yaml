# @package _global_
# The paper does not say which version.
model:
  path: mistralai/Mistral-7B-v0.3
