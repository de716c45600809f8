"""What every route shares: access, limits, errors and request metrics. It imports no feature."""
