"""The search for a less discriminatory model that serves as well.

`options` and `candidates` say what is tried. `hold_back` sets rows aside, and `yardstick` measures every model on them.
`steps` has the two steps that the library's `run.search` and the service's jobs share, and `findings` draws the
conclusion. Importing this package imports none of them, so that a client needs no SciPy for the options.
"""
