"""What decides an applicant, with its risks, its reasons and its stored form. It imports nothing that trains."""
