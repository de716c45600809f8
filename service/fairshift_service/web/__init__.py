"""What every route shares: access, limits, errors, logs and metrics."""
