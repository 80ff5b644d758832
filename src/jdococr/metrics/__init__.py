"""Comparing predictions with references: scoring rules, CER, BLEU, kinds of error and confidence intervals."""
