"""The full model as it is fitted to screens: one sparse equation a gene, and a chain over them."""
