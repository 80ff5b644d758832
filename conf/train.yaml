defaults:
  - train_schema
  - _self_
  - model: null
  - data: folder
  - recipe: null
  - cli
