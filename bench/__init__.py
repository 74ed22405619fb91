"""The benchmarks of unstale. bench.mk shows how to run them."""
