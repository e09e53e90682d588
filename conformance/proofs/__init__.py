"""`prove` on library kernels after harmless edits, and on mutants that an executor judges."""
