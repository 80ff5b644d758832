family: smolvlm
stock:
  path: HuggingFaceTB/SmolVLM-256M-Instruct
  revision: null
  parameters: 256484928
  model_type: idefics3
  resolution: {max_tiles_per_side: 4}
