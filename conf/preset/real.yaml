# What real documents have and Synth-JDoc lacks. docs/synthesis.md lists it.
name: real
real: true
title_share: 1
max_figures: 2
scan_share: 0.15
augraphy_share: 0.05
copy_share: 0.4
