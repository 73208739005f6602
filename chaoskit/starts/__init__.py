"""Initial values and parameters: grids, samples, energy shells and tables."""
