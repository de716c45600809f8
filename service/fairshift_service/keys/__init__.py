"""Stored API keys: making, listing and revoking them. `web/keyring.py` is how requests are checked against them."""
