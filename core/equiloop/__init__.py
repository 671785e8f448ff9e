"""Causal networks with feedback loops, learnt from cells under drugs and knockouts."""

__version__ = "0.1.0"
