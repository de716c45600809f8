"""`fairshift alias`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from fairshift_service.cli.terminal import printable, refuse, write_json
from fairshift_service.errors import Invalid

if TYPE_CHECKING:
    from fairshift_service.models.schemas import Alias, AliasMove, ModelSummary


def alias(
    name: Annotated[str | None, typer.Argument(help="The alias, such as production.", show_default=False)] = None,
    model: Annotated[str | None, typer.Argument(help="A model's id, or another alias.", show_default=False)] = None,
    *,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo the alias's last move.")] = False,
    url: Annotated[str, typer.Option(envvar="FAIRSHIFT_URL", help="The service.")] = "http://127.0.0.1:8000",
    api_key: Annotated[
        str | None, typer.Option(envvar="FAIRSHIFT_API_KEY", help="Needed if the service has keys.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")] = False,
) -> None:
    """Put a model live on a running service. With NAME alone, show its history; with nothing, what is live."""
    import httpx

    from fairshift_service.client import Client, ProblemError

    if rollback and (name is None or model is not None):
        raise Invalid("command.rollback_arguments")
    reply: object
    try:
        with Client(url, api_key=api_key) as client:
            if name is None:
                models = client.live_models()
                reply, lines = models, [_live(each) for each in models] or ["No model is live."]
            elif model is None and not rollback:
                moves = client.alias_history(name)
                reply, lines = moves, [_move(each) for each in moves]
            else:
                moved = client.roll_back(name) if model is None else client.set_alias(name, model)
                reply, lines = moved, [_moved(moved)]
    except ProblemError as error:
        refuse(error.detail)
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise Invalid("command.unreachable", reason=error) from None
    if as_json:
        write_json(reply)
    else:
        typer.echo("\n".join(map(printable, lines)))


def _moved(moved: "Alias") -> str:
    before = f" A rollback would return to {moved.previous_model_id}." if moved.previous_model_id else ""
    return f"{moved.name} points to {moved.model_id}.{before}"


def _move(move: "AliasMove") -> str:
    gone = " (since deleted)" if move.model_id and not move.model_exists else ""
    return f"{_time(move.created_at)}  {move.action:<8}  {_named(move.model_id or '', move.model_name)}{gone}".rstrip()


def _live(model: "ModelSummary") -> str:
    from fairshift_service.cli.printing import status_in_words

    line = f"{', '.join(model.aliases)}: {_named(model.id, model.name)}."
    line += f" Verdict: {status_in_words(model.verdict, model.warning_codes)}."
    if (audit := model.last_audit) is None:
        return f"{line} Never audited."
    line += f" Audit of {_time(audit.created_at)}"
    if changed := sorted(audit.spec.keys() - {"is_population"}):
        line += f", with its own {', '.join(changed)}"
    line += f": {status_in_words(audit.verdict, audit.warning_codes)}."
    if audit.backtest in ("worse", "better"):
        line += f" Its loans are doing {audit.backtest} than expected."
    return f"{line} Largest drift: {audit.drift.name}, PSI {audit.drift.psi:.2f}." if audit.drift else line


def _named(model_id: str, name: str | None) -> str:
    return f"{model_id} ({name})" if name else model_id


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
