# An ablation: with the same seed, the pages of synthjdoc with their pictures painted over.
name: no_images
hide_figures: true
