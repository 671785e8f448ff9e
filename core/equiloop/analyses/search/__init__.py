"""Structure search with stability selection."""
