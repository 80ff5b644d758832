# For jdococr experiment: the model is scored as it comes.
name: untuned
