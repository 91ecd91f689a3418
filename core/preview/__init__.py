"""What the app shows to the data's holder. It all uses raw data and seeded noise: none of it is a release."""
