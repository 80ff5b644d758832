# @package _global_
# Our candidates to beat the paper, each beside the paper's row that it changes.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      recipe: >-
        paper/gemma3_synthjdoc, better/gemma3_pan_and_scan,
        paper/qwen25vl_synthjdoc, better/qwen25vl_more_pixels,
        paper/qwen3vl_synthjdoc, better/qwen3vl_more_pixels, better/qwen3vl_dpo
