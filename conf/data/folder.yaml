# Your own pages: set data.path=.
name: folder
