"""The `fairshift` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import typer

from fairshift.errors import InputError
from fairshift_service.cli.alias import alias, review
from fairshift_service.cli.audit import audit
from fairshift_service.cli.export import export
from fairshift_service.cli.keys import keys
from fairshift_service.cli.predict import predict
from fairshift_service.cli.search import search
from fairshift_service.cli.serve import serve, worker
from fairshift_service.cli.terminal import refuse
from fairshift_service.cli.train import train
from fairshift_service.cli.upload import upload

COMMANDS = serve, worker, train, search, predict, audit, export, alias, review, upload, keys


def main() -> None:
    app = typer.Typer(
        name="fairshift",
        help="Train classifiers that stay fair on the population although their training data was a biased sample.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they can show local variables, and so people's data
    )
    for command in COMMANDS:
        app.command()(command)
    try:
        app(prog_name="fairshift")
    except InputError as error:
        refuse(error.message)
