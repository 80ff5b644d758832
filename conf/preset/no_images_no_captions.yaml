# An ablation: with the same seed, the pages of synthjdoc with their pictures and captions painted over.
name: no_images_no_captions
hide_figures: true
hide_captions: true
