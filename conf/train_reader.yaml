defaults:
  - train_reader_schema
  - _self_
  - recipe: null
  - cli
