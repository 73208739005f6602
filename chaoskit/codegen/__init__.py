"""Expression graphs in, compiled functions over a block of lanes out."""
