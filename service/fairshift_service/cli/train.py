"""`fairshift train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer_di import Depends, create_di_wrapper

from fairshift.spec import Spec
from fairshift_service.cli import files
from fairshift_service.cli.flags import ReadFlags, SpecFlags
from fairshift_service.cli.spec import spec_fields, take_name
from fairshift_service.cli.terminal import about_file, tell, write_json


@create_di_wrapper
def train(
    *,
    tables: Annotated[files.TableFlags, Depends(files.TableFlags)],
    spec: files.SpecFile = None,
    out: Annotated[Path | None, typer.Option(help="Where to save the model.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="Where to write the report page.", show_default="NAME.report.html")
    ] = None,
    no_report: files.NoReport = False,
    comparisons: files.ComparisonsFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    verbose: files.Verbose = False,
    spec_flags: SpecFlags,
    read_flags: ReadFlags,
) -> None:
    """Train a model with no server, and print its report."""
    page = files.page_path(report, files.beside(out or Path(tables.file.name), "report.html"), wanted=not no_report)
    outputs = {"--out": out, "--report": page, "--comparisons": comparisons}
    files.check_outputs(outputs, [*tables.paths.values(), spec, *spec_flags.values()])
    fields = spec_fields(spec, spec_flags, required=("label", "protected"))
    name = take_name(fields)
    job = Spec.parse(fields)
    rows = tables.read(read_flags, verbose=verbose)

    from fairshift.training import job as pipeline

    with files.progress_bar() as progress:
        trained = pipeline.train(job, *rows, progress=progress)
    record = trained.report.model_copy(update=tables.origin(name))

    # Files first: a closed pipe on standard output must not cost the model.
    if out:
        with about_file(out):
            trained.model.save(out)
    if page:
        from fairshift_service.pages import render_report

        files.write_text(page, render_report(record))
    if comparisons:
        files.write_comparisons(comparisons, record.comparisons)
    if as_json:
        write_json(record)
    else:
        from fairshift_service.cli.summary import print_summary

        print_summary(record)
    tell(f"Model: {out}" if out else "The model was not saved. Give --out FILE to keep it.")
    if page:
        tell(f"Report page: {page}")
