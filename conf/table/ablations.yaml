# @package _global_
# The paper's second table, and a control: only remade pages differ from the ablations in nothing but the mask.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      recipe: >-
        paper/qwen3vl_control, paper/qwen3vl_no_images,
        paper/qwen3vl_no_captions, paper/qwen3vl_no_images_no_captions,
        paper/internvl35_control, paper/internvl35_no_images,
        paper/internvl35_no_captions, paper/internvl35_no_images_no_captions
