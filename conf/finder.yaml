defaults:
  - finder_schema
  - _self_
  - recipe: null
  - cli
