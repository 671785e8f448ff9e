"""Predictions of held-out conditions, beside what was observed."""
