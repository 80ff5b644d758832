defaults:
  - crawl_schema
  - _self_
  - cli
