"""One module for each family, named like its file in `conf/model/`. No other code tells the families apart."""
