"""The database, which is the only state that processes share."""
