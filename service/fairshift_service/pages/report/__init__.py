"""A report as sections of sentences, pictures and tables. The page and the model card both lay these out."""
