"""Jobs: accepted here, and run by `worker`. A job's row holds its state; the queue only delivers its id.

`queue` and `states` serve every kind of job, and `kind` says what a kind must supply. `intake` and `training` are the
two halves of the commonest kind: accepting a training job, and running it.
"""
