"""One module a family, named as its file in `conf/model/`. Nothing outside tells one family from another."""
