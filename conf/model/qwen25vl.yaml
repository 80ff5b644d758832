family: qwen25vl
stock:
  path: Qwen/Qwen2.5-VL-7B-Instruct
  revision: cc594898137f460bfe9f0759e9844b3ce807cfb5
  parameters: 8292166656
  model_type: qwen2_5_vl
  resolution: {min_pixels: 784, max_pixels: 1003520}
  # The checkpoint ships this penalty, and the paper's decoding leaves it in force.
  repetition_penalty: 1.05
