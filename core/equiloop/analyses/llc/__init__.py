"""Direct effects and hidden confounders, by LLC."""
