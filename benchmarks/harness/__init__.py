"""Runs allocators side by side. The entry point is benchmarks/run."""
