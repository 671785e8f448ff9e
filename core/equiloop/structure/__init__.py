"""The search over graphs."""
