"""A report, an audit or a search as sections of sentences, pictures and tables. The templates lay these out."""
