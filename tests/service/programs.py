"""Programs that some tests need and that pip does not install."""

import os
import shutil

import pytest


def lacking(reason):
    """Skip the test; in CI, which installs everything, fail it."""
    (pytest.fail if os.environ.get("FAIRSHIFT_REQUIRE_SERVICES") == "1" else pytest.skip)(reason)


def require(*programs):
    if missing := [name for name in programs if shutil.which(name) is None]:
        lacking(f"Not installed: {', '.join(missing)}.")
