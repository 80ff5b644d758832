# Greedy until a loop forms, and then the page is finished another way.
name: guarded
