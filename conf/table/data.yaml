# @package _global_
# One model on each kind of synthetic page, side by side. None is trimmed, so that only the pages differ.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      recipe: paper/qwen3vl_jssoda, paper/qwen3vl_synthjdoc, better/qwen3vl_real, better/qwen3vl_real_mix
      model.trim: false
