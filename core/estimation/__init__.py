"""Merging, forecasts, the choice of regions, and inference from their noisy counts."""
