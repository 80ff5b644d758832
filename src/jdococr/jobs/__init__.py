"""The bulk job: many inputs, worked on by local processes or a Ray cluster, where one bad input stops no other."""
