"""The SQLite store that all of a user's processes share."""
