"""The generator of labelled pages. Texts become elements, a browser lays them out, and noise is added."""
