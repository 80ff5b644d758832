"""Training the language model that `corpus` refines with."""
