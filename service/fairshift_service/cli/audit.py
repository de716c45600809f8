"""`fairshift audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer_di import Depends, create_di_wrapper

from fairshift_service.cli import files
from fairshift_service.cli.flags import AuditFlags, ReadFlags, given
from fairshift_service.cli.spec import flag, spec_fields
from fairshift_service.cli.startup import refuse
from fairshift_service.cli.terminal import input_file, refusing, write_json

if TYPE_CHECKING:
    from fairshift.report import Audit
    from fairshift.tables import ReadOptions


@create_di_wrapper
def audit(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="[MODEL] FILE",
            help="A model file and new rows; or rows alone, with --decision. - is standard input.",
            show_default=False,
        ),
    ],
    *,
    spec: files.SpecFile = None,
    comparisons: files.ComparisonsFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole audit as JSON.")] = False,
    verbose: files.Verbose = False,
    audit_flags: Annotated[AuditFlags, Depends(AuditFlags)],
    read_flags: Annotated[ReadFlags, Depends(ReadFlags)],
) -> None:
    """Check a model's fairness and drift on new rows, or the fairness of decisions that were made elsewhere."""
    from fairshift.tables import ReadOptions

    *model, file = paths
    if len(model) > 1:
        refuse("Give a model file and one file of rows, or one file of rows with --decision.")
    files.check_outputs({"--comparisons": comparisons}, [*paths, spec])
    fields = spec_fields(spec, given(audit_flags), required=() if model else ("decision", "protected"))
    with refusing():
        options = ReadOptions.parse(given(read_flags))
        if model:
            result = _of_model(model[0], file, fields, options, verbose=verbose)
        else:
            result = _of_decisions(file, fields, options, verbose=verbose)
    if comparisons:
        files.write_comparisons(comparisons, result.comparisons)
    if as_json:
        write_json(result)
    else:
        from fairshift_service.cli.audit_summary import print_audit

        print_audit(result)


def _of_model(path: Path, file: Path, fields: dict[str, Any], options: "ReadOptions", *, verbose: bool) -> "Audit":
    from fairshift.audit import DecisionAuditSpec, ModelAuditSpec, audit_model
    from fairshift.model import Model

    if unread := sorted(fields.keys() & DecisionAuditSpec.model_fields.keys() - ModelAuditSpec.model_fields.keys()):
        refuse(f"{flag(unread[0])} does not apply to an audit of a model, which has its own decisions and label.")
    asked = ModelAuditSpec.parse(fields)
    with input_file(path) as readable:
        model = Model.load(readable)
    rows = files.read_file(file, options, model.rules, verbose=verbose)
    return audit_model(model, rows.frame, **asked.model_dump(exclude_unset=True))


def _of_decisions(file: Path, fields: dict[str, Any], options: "ReadOptions", *, verbose: bool) -> "Audit":
    from fairshift.audit import DecisionAuditSpec, audit_decisions

    asked = DecisionAuditSpec.parse(fields)
    return audit_decisions(files.read_file(file, options, None, verbose=verbose).frame, asked)
