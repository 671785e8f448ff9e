"""Graphs and models side by side (Mooij and Heskes, Table 2 and Figure 5)."""
