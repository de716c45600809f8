"""`fairshift audit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer_di import create_di_wrapper

from fairshift.audit_spec import DecisionAuditSpec, ModelAuditSpec
from fairshift_service.cli import files
from fairshift_service.cli.flags import AuditFlags, ReadFlags
from fairshift_service.cli.spec import flag, spec_fields
from fairshift_service.cli.terminal import input_file, write_json
from fairshift_service.errors import Invalid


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
    audit_flags: AuditFlags,
    read_flags: ReadFlags,
) -> None:
    """Check a model's fairness and drift on new rows, or the fairness of decisions that were made elsewhere."""
    from fairshift.audit import audit_decisions, audit_model
    from fairshift.model import Model
    from fairshift.tables import ReadOptions

    *models, file = paths
    if len(models) > 1:
        raise Invalid("command.audit_files")
    files.check_outputs({"--comparisons": comparisons}, [*paths, spec, *audit_flags.values()])
    fields = spec_fields(spec, audit_flags, required=() if models else ("decision", "protected"))
    options = ReadOptions.parse(read_flags)
    if models:
        if unread := fields.keys() & DecisionAuditSpec.declared().keys() - ModelAuditSpec.declared().keys():
            raise Invalid("command.not_for_a_model", flag=flag(min(unread)))
        ModelAuditSpec.parse(fields)  # before the rows are read
        with input_file(models[0]) as readable:
            model = Model.load(readable)
        result = audit_model(model, files.read_file(file, options, model.rules, verbose=verbose).frame, **fields)
    else:
        asked = DecisionAuditSpec.parse(fields)
        result = audit_decisions(files.read_file(file, options, None, verbose=verbose).frame, asked)
    if comparisons:
        files.write_comparisons(comparisons, result.comparisons)
    if as_json:
        write_json(result)
    else:
        from fairshift_service.cli.summary import print_audit

        print_audit(result)
