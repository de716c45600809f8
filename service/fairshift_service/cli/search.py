"""`fairshift search`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer_di import Depends, create_di_wrapper

from fairshift.alternatives.options import SearchSpec
from fairshift_service.cli import files
from fairshift_service.cli.flags import ReadFlags, SearchFlags, SpecFlags
from fairshift_service.cli.spec import spec_fields, take_name, with_flags
from fairshift_service.cli.terminal import about_file, tell, write_json
from fairshift_service.errors import Invalid

if TYPE_CHECKING:
    from fairshift.alternatives.run import Searched
    from fairshift.report.search import SearchReport


@create_di_wrapper
def search(
    *,
    tables: Annotated[files.TableFlags, Depends(files.TableFlags)],
    spec: files.SpecFile = None,
    out: Annotated[
        Path | None, typer.Option(help="A new or empty folder, for each candidate's model and report page.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Where to write the search's page.", show_default="NAME.search.html")
    ] = None,
    no_report: files.NoReport = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole record as JSON.")] = False,
    verbose: files.Verbose = False,
    search_flags: SearchFlags,
    spec_flags: SpecFlags,
    read_flags: ReadFlags,
) -> None:
    """Look for a less discriminatory model that serves as well, with no server."""
    usual = out.parent / f"{out.name}.search.html" if out else files.beside(Path(tables.file.name), "search.html")
    page = files.page_path(report, usual, wanted=not no_report)
    fields = spec_fields(spec, spec_flags, required=("label", "protected"))
    name, tried = take_name(fields), fields.get("search", {})
    if isinstance(tried, dict):  # anything else is refused just below
        fields["search"] = with_flags(tried, search_flags, spec)
    asked = SearchSpec.parse(fields)
    if out:
        _make_folder(out)
    files.check_outputs({"--report": page}, [*tables.paths.values(), spec, *spec_flags.values()])
    rows = tables.read(read_flags, verbose=verbose)

    from fairshift.alternatives import run

    with files.progress_bar() as progress:
        found = run.search(asked, *rows, progress=progress)
    origin = tables.origin(name)
    record = found.report.model_copy(update=origin)

    # Files first: a closed pipe on standard output must not cost the models.
    if out:
        _save(found, out, origin, pages=not no_report)
    if page:
        from fairshift_service.pages import render_search

        files.write_text(page, render_search(record))
    if as_json:
        write_json(record)
    else:
        _print(record)
    if out and record.recommended is not None:
        tell(f"Recommended model: {out / f'{record.recommended}.fairshift'}")
    tell(f"Models, by number: {out}" if out else "The models were not saved. Give --out FOLDER to keep them.")
    if page:
        tell(f"Report page: {page}")


def _make_folder(folder: Path) -> None:
    """An earlier search's models would pass for this one's, since they too are named by number."""
    with about_file(folder):
        folder.mkdir(exist_ok=True)
        is_usable = not any(folder.iterdir()) and os.access(folder, os.W_OK)
    if not is_usable:
        raise Invalid("command.folder_unusable", path=folder)


def _save(found: "Searched", folder: Path, origin: dict[str, Any], *, pages: bool) -> None:
    from fairshift_service.pages import render_report

    for number, trained in found.trained.items():
        with about_file(path := folder / f"{number}.fairshift"):
            trained.model.save(path)
        if pages:
            name = ": ".join(filter(None, [origin["name"], found.candidates[number].name]))
            report = trained.report.model_copy(update=origin | {"name": name})
            files.write_text(files.beside(path, "report.html"), render_report(report))


def _print(record: "SearchReport") -> None:
    from fairshift_service.cli.printing import Section, print_sections, table_section, text, warnings_section
    from fairshift_service.pages.report.search import candidates_table

    failures = [text(f"Number {each.number} failed: {each.error}") for each in record.candidates if each.error]
    opening: Section = [text("Search for alternatives", "bold"), text(record.summary), *failures]
    print_sections([opening, table_section(candidates_table(record)), warnings_section(record.warnings)])
