defaults:
  - experiment_schema
  - _self_
  - model: null
  - data: folder
  - benchmark: folder
  - decode: paper
  - recipe: null
  - table: null
  # Pages that are made here start from the preset of their name, and typed keys then change it.
  - optional preset@synth.preset: ${data}
  - cli

synth:
  # The rows that make their own pages set JSSODa's texts, on as many pages as Synth-JDoc has.
  paths: [llm-jp/JSSODa]
  pages: 17970
