"""`fairshift worker`."""

from typing import Annotated

import typer

from fairshift_service.cli.startup import DataDir, load_settings, prepare_database, refuse


def worker(
    data_dir: DataDir = None,
    check: Annotated[
        bool, typer.Option("--check", help="Start nothing, and fail unless a worker on this host is alive.")
    ] = False,
) -> None:
    """Train queued jobs, one at a time. Start as many workers as you like on one database."""
    settings = load_settings(data_dir=data_dir)
    if check:
        from fairshift_service.worker.heartbeat import is_alive_on_this_host

        if not is_alive_on_this_host(settings):
            refuse("No worker on this host has reached the database lately.")
        return
    from fairshift_service.job_kinds import JOB_KINDS
    from fairshift_service.worker.main import run_worker

    prepare_database(settings)
    run_worker(settings, JOB_KINDS)
