"""Expression graphs, their calculus, and the ways to make one from text or SymPy."""
