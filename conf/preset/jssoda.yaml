# Like JSSODa: black text on white in the eight layouts, and nothing else.
name: jssoda
title_share: 0
max_figures: 0
black_ink: true
scan_share: 0
augraphy_share: 0
