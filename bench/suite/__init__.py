"""The benchmark suite that bench/run.py runs."""
