"""The REST service, workers, pages and command line around the fairshift library."""
