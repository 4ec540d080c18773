"""Benchmarks and the papers' experiments. Run each as `python -m benchmarks.NAME --help`."""
