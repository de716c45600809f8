"""Writes the manual's table of options from the spec: `python -m tests.options_table`."""

import json
import re
from pathlib import Path

from fairshift.options import LONGEST_TEXT, SECTIONS
from fairshift.spec import Spec

MANUAL = Path(__file__).parent.parent / "docs" / "library.md"
TABLE = re.compile(r"(?<=<!-- options -->\n).*?(?=<!-- end of options -->)", re.DOTALL)


def table(spec=Spec):
    lines, section = ["| field | default | |", "|---|---|---|"], None
    for name, each in spec.declared().items():
        if each.section != section:
            section = each.section
            lines.append(f"| **{SECTIONS[section]}** | | |")
        shown = f"[`{name}`]({each.see.removeprefix(MANUAL.name)})" if each.see else f"`{name}`"
        default = (
            "needed" if each.required else "" if each.default in (None, [], {}) else f"`{json.dumps(each.default)}`"
        )
        about = " ".join(spec.model_fields[name].description.split())
        if each.choices:
            about += f" One of {', '.join(f'`{value}`' for value in each.choices)}."
        if each.most:
            about += f" At most {each.most:,} values."
        if each.longest != LONGEST_TEXT:
            about += f" A text may have {each.longest:,} characters."
        if each.when:
            about += f" Only if {' and '.join(map(str, each.when))}."
        lines.append(f"| {shown} | {default} | {about} |")
    return "\n".join(["", *lines, "", ""])


def manual_with_table():
    return TABLE.sub(lambda _: table(), MANUAL.read_text(encoding="utf-8"))


if __name__ == "__main__":
    MANUAL.write_text(manual_with_table(), encoding="utf-8")
