// The CPU's loops for weights and differences.
