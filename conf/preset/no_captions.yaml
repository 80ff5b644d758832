# An ablation: with the same seed, the pages of synthjdoc with their captions painted over.
name: no_captions
hide_captions: true
