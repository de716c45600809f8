"""From a lender's tables to one record of what is known of each applicant."""
