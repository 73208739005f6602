"""Expression graphs in, compiled kernels over all lanes out."""
