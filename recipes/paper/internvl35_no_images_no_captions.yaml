# @package _global_
defaults:
  - override /model: internvl35
  - override /data: no_images_no_captions
