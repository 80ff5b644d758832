# Your own pages: set benchmark.path=.
name: folder
