"""Training jobs: accepted here, run by `worker`. A job's row is the truth about it; the queue only delivers its id."""
