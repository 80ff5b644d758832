defaults:
  - study_schema
  - _self_
  - recipe: null
  - cli
