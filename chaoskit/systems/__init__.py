"""Physics: SymPy expressions in, a `Model` of plain expression graphs out."""
