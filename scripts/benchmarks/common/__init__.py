"""What the benchmarks share: measuring, inputs, comparing labels, and tables."""
