"""A worker takes one job at a time from the queue, and supervises the child process that runs it.

`main` is the worker's process, `supervisor` watches an attempt, and `job_process` is the child. `heartbeat` finds the
workers that have died, and `upkeep` queues their jobs again. What a job does is up to its `JobKind`.
"""
