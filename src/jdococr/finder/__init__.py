"""Training the detector and the classifier of `figures`."""
