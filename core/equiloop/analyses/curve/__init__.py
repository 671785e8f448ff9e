"""Evidence against the edge limit (Mooij and Heskes, Figure 6)."""
