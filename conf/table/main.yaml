# @package _global_
# The Synth-JDoc paper's first table: five models, untuned and trained on each of three sets.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      recipe: >-
        paper/qwen25vl_untuned, paper/qwen25vl_jssoda, paper/qwen25vl_nanobanana, paper/qwen25vl_synthjdoc,
        paper/qwen3vl_untuned, paper/qwen3vl_jssoda, paper/qwen3vl_nanobanana, paper/qwen3vl_synthjdoc,
        paper/internvl3_untuned, paper/internvl3_jssoda, paper/internvl3_nanobanana, paper/internvl3_synthjdoc,
        paper/internvl35_untuned, paper/internvl35_jssoda, paper/internvl35_nanobanana, paper/internvl35_synthjdoc,
        paper/gemma3_untuned, paper/gemma3_jssoda, paper/gemma3_nanobanana, paper/gemma3_synthjdoc
