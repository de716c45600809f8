"""Searches for alternatives. Each model is a job of its own, and nothing runs or waits for the search itself.

The plain model's job is queued with the search. The transaction that publishes it queues all the others.
"""
