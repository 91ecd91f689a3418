"""Periods, spans and their clocks."""
