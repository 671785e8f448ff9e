"""Which edges differ between groups of cells, such as lines, types or donors."""
