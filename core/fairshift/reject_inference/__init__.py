"""The outcomes of applicants who have none."""
