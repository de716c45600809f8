"""`fairshift alias` and `fairshift review`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fairshift_service.cli.remote import LOCAL, ApiKey, AsJson, Url, connected, print_reply, when
from fairshift_service.errors import Invalid

if TYPE_CHECKING:
    from fairshift_service.models.schemas import Alias, AliasMove, ModelSummary, Review


def alias(
    name: Annotated[str | None, typer.Argument(help="The alias, such as production.", show_default=False)] = None,
    model: Annotated[str | None, typer.Argument(help="A model's id, or another alias.", show_default=False)] = None,
    *,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo the alias's last move.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the name out of use.")] = False,
    override: Annotated[str | None, typer.Option(help="Your reason for moving to a model that is held back.")] = None,
    requires_review: Annotated[
        bool | None,
        typer.Option(help="Make the name wait for a reviewer's approval, or lift that.", show_default=False),
    ] = None,
    if_model_id: Annotated[str | None, typer.Option(help="Act only if the alias still points to this model.")] = None,
    url: Url = LOCAL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Put a model live on a running service. With NAME alone, show its history; with nothing, what is live."""
    changes = sum([model is not None, rollback, remove])
    if changes > 1 or (changes and name is None):
        raise Invalid("command.alias_arguments")
    for flag, value, applies in (
        ("--override", override, changes and not remove),
        ("--requires-review", requires_review, model is not None),
        ("--if-model-id", if_model_id, changes),
    ):
        if value is not None and not applies:
            raise Invalid("command.flag_unused", flag=flag)
    reply: object
    with connected(url, api_key) as client:
        if name is None:
            reply = models = client.live_models()
            lines = [_live(each) for each in models] or ["No model is live."]
        elif model is not None:
            reply = moved = client.set_alias(
                name, model, override=override, requires_review=requires_review, if_model_id=if_model_id
            )
            lines = [_moved(moved)]
        elif rollback:
            reply = moved = client.roll_back(name, override=override, if_model_id=if_model_id)
            lines = [_moved(moved)]
        elif remove:
            client.remove_alias(name, if_model_id=if_model_id)
            reply, lines = None, [f"{name} is out of use."]
        else:
            reply = moves = client.alias_history(name)
            lines = [_move(each) for each in moves]
    print_reply(reply, lines, as_json=as_json)


def review(
    model: Annotated[str, typer.Argument(help="A model's id, or an alias.", show_default=False)],
    *,
    approve: Annotated[bool, typer.Option("--approve", help="Approve the model.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Reject the model.")] = False,
    comment: Annotated[str, typer.Option(help="Why. It is kept for good.", show_default=False)] = "",
    url: Url = LOCAL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Approve or reject a model on a running service. With neither, show its reviews."""
    if (approve and reject) or (comment and not (approve or reject)):
        raise Invalid("command.review_arguments")
    with connected(url, api_key) as client:
        if approve or reject:
            made = client.review(model, "approve" if approve else "reject", comment)
            print_reply(made, [_review(made)], as_json=as_json)
        else:
            reviews = client.reviews(model)
            print_reply(reviews, [_review(each) for each in reviews] or ["Nobody has reviewed it."], as_json=as_json)


def _review(made: "Review") -> str:
    return f"{when(made.created_at)}  {made.decision:<7}{_by(made.actor)}  {made.comment}".rstrip()


def _moved(moved: "Alias") -> str:
    before = f" A rollback would return to {moved.previous_model_id}." if moved.previous_model_id else ""
    reviewed = " It requires a review." if moved.requires_review else ""
    return f"{moved.name} points to {moved.model_id}.{before}{reviewed}"


def _move(move: "AliasMove") -> str:
    gone = " (since deleted)" if move.model_id and not move.model_exists else ""
    override = f"  Override: {move.override}" if move.override else ""
    model = _named(move.model_id or "", move.model_name)
    return f"{when(move.created_at)}  {move.action:<8}  {model}{gone}{_by(move.actor)}{override}".rstrip()


def _live(model: "ModelSummary") -> str:
    from fairshift_service.cli.printing import status_in_words

    line = f"{', '.join(model.aliases)}: {_named(model.id, model.name)}."
    line += f" Verdict: {status_in_words(model.verdict, model.warning_codes)}."
    if model.review:
        line += " A reviewer has approved it." if model.review == "approve" else " A reviewer has rejected it."
    if (audit := model.last_audit) is None:
        return f"{line} Never audited."
    if (failing := model.failing_audit) and failing != audit:
        line += f" It failed its audit of {when(failing.created_at)}, and no later one has cleared it."
    if drifted := model.drift_audit:
        line += f" Its audit of {when(drifted.created_at)} found drift."
    if model.backtest_audit:
        line += " Its loans are doing worse than expected."
    elif audit.backtest == "better":
        line += " Its loans are doing better than expected."
    line += f" Audit of {when(audit.created_at)}"
    if audit.weight:
        line += f", weighted by {audit.weight}"
    if audit.changed:
        line += f", with its own {', '.join(audit.changed)}"
    line += f": {status_in_words(audit.verdict, audit.warning_codes)}."
    return f"{line} Largest drift: {audit.drift.name}, PSI {audit.drift.psi:.2f}." if audit.drift else line


def _named(model_id: str, name: str | None) -> str:
    return f"{model_id} ({name})" if name else model_id


def _by(actor: str | None) -> str:
    return f"  by {actor}" if actor else ""
