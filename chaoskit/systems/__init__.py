"""Physics: a definition in, a `Model` of plain expression graphs out."""
