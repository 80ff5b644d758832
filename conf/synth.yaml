defaults:
  - synth_schema
  - _self_
  - preset: synthjdoc
  - cli
