"""Finding headings: `mark` weighs the evidence of `declared`, `by_type` and `by_wording`, and `levels` ranks them."""
