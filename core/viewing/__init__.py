"""What a map shows and what is drawn on it, for the app and the public viewer. It sees no raw data."""
