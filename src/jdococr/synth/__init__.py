"""Making labelled pages: texts become elements, a browser lays them out, and noise is added."""
