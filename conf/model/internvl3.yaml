family: internvl3
stock:
  path: OpenGVLab/InternVL3-8B-hf
  revision: 259a3b64a14623c0ec91a045cb43f7c5af5fa6af
  parameters: 7944373760
  model_type: internvl
  text_model_type: qwen2
  resolution: {max_tiles: 12}
