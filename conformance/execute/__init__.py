"""Runs kernels and whole programs on the CPU, and holds them to answers from elsewhere."""
