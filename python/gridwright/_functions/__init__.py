"""The public functions and classes whose kernels are precompiled, a family to a file."""
