"""The results page. Each study owns the text under its marker, so one can be rebuilt alone."""

import re
from collections.abc import Sequence
from pathlib import Path

INTRODUCTION = """\
# Results

The scripts in `studies/` write this page, with every number and figure on it. To rebuild it:

```text
python -m studies                         # everything but the comparison with a recording
python -m studies horizon jack            # just these
python -m studies --recording swing.csv   # everything
python -m studies --small                 # quick and coarse, into build/results or --out DIR
```

Chaos amplifies round-off, so the last digits of a statistic differ between machines. Open a
Dataset with `chaoskit.load`. A ± is one standard error.
"""
MARKER = re.compile(r"^<!-- study: (\w+) -->\n", re.MULTILINE)


def sections(path: Path) -> dict[str, str]:
    """The text of each study that is on the page."""
    parts = MARKER.split(path.read_text("utf-8")) if path.exists() else []
    return {name: text.strip() for name, text in zip(parts[1::2], parts[2::2], strict=True)}


def update(path: Path, name: str, question: str, finding: str, order: Sequence[str]) -> None:
    found = sections(path) | {name: f"## {question}\n\n{finding}"}
    texts = {study: found[study] for study in order if study in found}
    contents = ["| study | question |", "|---|---|"]
    for study, text in texts.items():
        heading = text.splitlines()[0].removeprefix("## ")
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        contents.append(f"| `{study}` | [{heading}](#{anchor}) |")
    body = "".join(f"\n<!-- study: {study} -->\n{text}\n" for study, text in texts.items())
    path.write_text("\n".join([INTRODUCTION, *contents, body]), "utf-8")
