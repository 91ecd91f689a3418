"""Questions, exports and statements, from a store alone."""
