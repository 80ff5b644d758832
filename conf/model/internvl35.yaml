family: internvl35
stock:
  path: OpenGVLab/InternVL3_5-8B-HF
  revision: 741a7d03020411e666c6109218ab71e08151ef86
  parameters: 8528318464
  model_type: internvl
  text_model_type: qwen3
  resolution: {max_tiles: 12}
