"""The logic behind the app's pages. A preview uses raw data and seeded noise, so none of it is a release."""
