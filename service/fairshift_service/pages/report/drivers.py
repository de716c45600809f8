"""Which columns move the model's score."""

from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips, cut_note
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import number


def drivers(view: ReportView) -> Section:
    ranked = view.report.importances
    findings = ["The protected columns are not inputs. Other columns may still carry some of what they tell."]
    if not any(each.importance for each in ranked):
        return Section(
            id="drivers",
            title="What drives the model",
            findings=["No column moves the score: every row gets the same one."],
        )
    strips = [
        Strip(label=each.name, marks=[Mark(value=each.importance)], figure=number(each.importance))
        for each in ranked[:MOST_STRIPS]
    ]
    figure = Figure(
        title="Influence by column",
        caption="How far each column moves a row's score from the average applicant's, on average, in log-odds. A "
        f"long bar shows what the model uses, not what causes the outcome.{cut_note(len(ranked))}",
        picture=Strips(strips=strips, as_bars=True),
    )
    missing = view.report.data.missing
    rows = [[each.name, number(each.importance), f"{missing.get(each.name, 0):,}"] for each in ranked]
    table = Table(title="Inputs", headings=["Column", "Influence", "Training rows with no value"], rows=rows)
    return Section(id="drivers", title="What drives the model", findings=findings, figures=[figure], tables=[table])
