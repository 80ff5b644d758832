defaults:
  - experiment_schema
  - _self_
  - model: null
  - data: folder
  - benchmark: folder
  - decode: paper
  - recipe: null
  - table: null
  - cli

synth:
  # The rows that make their own pages set JSSODa's texts, on as many pages as Synth-JDoc has.
  paths: [llm-jp/JSSODa]
  pages: 17970
