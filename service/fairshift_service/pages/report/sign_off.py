"""Who made a model and from what, who reviewed it, and who put it live against the gate."""

from collections.abc import Mapping

from fairshift_service.models.schemas import Review, SignOff
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.details import FILES
from fairshift_service.pages.wording import NO_VALUE, clipped, listed, when

_DECISIONS = {"approve": "Approved", "reject": "Rejected"}
# Characters. The fingerprint tells a file from any other, and a report has the whole name under “The model”.
_LONGEST_FILE = 60
_STANDINGS: dict[str | None, str] = {None: "Not reviewed"} | _DECISIONS


def sign_off_section(
    signed: SignOff, *, files: Mapping[str, str | None], hashes: Mapping[str, str] | None = None, uploaded: bool = False
) -> Section:
    """`files` has the name of each table that it was trained on, and `hashes` the fingerprint."""
    sources = []
    for table, words in FILES.items():
        fingerprint = (hashes or {}).get(table)
        name = clipped(files.get(table) or "", _LONGEST_FILE)
        if about := [each for each in (name, fingerprint and f"(fingerprint {fingerprint})") if each]:
            sources.append(" ".join([words.lower(), *about]))
    made = f"{'Uploaded' if uploaded else 'Trained'} by {_who(signed.actor)}"
    findings = [f"{made}, on {', '.join(sources)}." if sources else f"{made}.", _standing(signed)]
    reviews = [
        [when(each.created_at), _who(each.actor), _DECISIONS[each.decision], each.comment or NO_VALUE]
        for each in signed.reviews
    ]
    overrides = [
        [
            when(each.created_at),
            _who(each.actor),
            each.place,
            each.reason,
            " ".join(cause.message for cause in each.causes) or "Nothing held it back.",
        ]
        for each in signed.overrides
    ]
    tables = [
        Table("Reviews", ["When", "Reviewer", "Decision", "Comment"], reviews, label_columns=4, is_open=True),
        Table("Overrides", ["When", "By", "For", "Reason", "Against"], overrides, label_columns=5, is_open=True),
    ]
    return Section("sign-off", "Sign-off", findings, tables=tables, gist=_STANDINGS[signed.review])


def _who(actor: str | None) -> str:
    """There is no name on a server without keys, or from before names were kept."""
    return actor or "an unnamed user"


def _standing(signed: SignOff) -> str:
    if signed.review is None:
        return "Nobody has reviewed it."
    latest: dict[str | None, Review] = {each.actor: each for each in signed.reviews}
    deciding = [each for each in latest.values() if each.decision == signed.review]
    names = listed([f"{_who(each.actor)} on {when(each.created_at)}" for each in deciding])
    return f"{_DECISIONS[signed.review]} by {names}."
