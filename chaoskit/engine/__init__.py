"""The batch integrator: plain arrays in and out, many starts at once in SIMD lanes."""
