"""A worker takes one job at a time from the queue and supervises the child process that trains it.

`main` is the process, `supervisor` watches a run, and `trainer` is the child. `heartbeat` finds the workers that have
died, and `recovery` rescues their jobs.
"""
