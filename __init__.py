"""Differentially private count maps of location data, period after period."""
