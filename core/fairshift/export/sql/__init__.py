"""A model as one SELECT. `query` puts it together."""
