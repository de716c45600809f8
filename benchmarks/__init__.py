"""Measurements of fairshift. Run each as `python -m benchmarks.NAME`; results go to benchmarks/out/."""
