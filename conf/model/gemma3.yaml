family: gemma3
stock:
  path: google/gemma-3-12b-it
  revision: 96b6f1eccf38110c56df3a15bffe176da04bfd80
  parameters: 12187325040
  model_type: gemma3
  # One 896 px square, whatever the page.
  resolution: {max_crops: 1}
