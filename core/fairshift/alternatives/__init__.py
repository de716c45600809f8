"""The search for a less discriminatory model that serves as well.

`options` and `candidates` say what is tried, and `validation` measures every model on the same unseen rows. `steps` has
what the library's `run.search` and the service's jobs share, and `findings` draws the conclusion. Importing this
package imports none of them, so that a client needs no SciPy for the options.
"""
