"""A run: from rows and options to releases in a store."""
