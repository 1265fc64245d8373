"""Checks kiln on a real GPU: see docs/gpu-testing.md."""
