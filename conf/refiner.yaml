defaults:
  - refiner_schema
  - _self_
  - cli
