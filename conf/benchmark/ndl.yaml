# Set benchmark.path= to your unpacked copy of the National Diet Library's pdmocrdataset, part 1, part 2 or both.
name: ndl
