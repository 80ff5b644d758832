family: qwen3vl
stock:
  path: Qwen/Qwen3-VL-8B-Instruct
  revision: 0c351dd01ed87e9c1b53cbc748cba10e6187ff3b
  parameters: 8767123696
  model_type: qwen3_vl
  resolution: {min_pixels: 784, max_pixels: 1003520}
