"""What a column's title says: a name, a unit, and whether the column is a label."""

import re
import unicodedata
from collections.abc import Collection

from chaoskit.checks import quoted
from chaoskit.expr.parse import folded
from chaoskit.results.schema import LABELS
from chaoskit.systems.model import Model
from chaoskit.units import is_likely_unit

# Attributes of a variable that was a column.
ANY_CASE = "any_case"  # its name matches a system's in any letter case
PARTLY_BARE = "partly_bare"  # some cells had a unit, and the others were taken as they were

# A column whose name is made of these words is text, whatever it holds.
LABEL_WORDS = {*LABELS, "comment", "note", "remark", "description", "tag", "sample", "date"}
LABEL_WORDS |= {"no", "nr", "number"}

_QUANTITY = re.compile(
    r"(?<![^\W_])(?:[^\W_]|alpha|beta|gamma|delta|epsilon|theta|kappa|lambda|mu|nu|rho|sigma|tau"
    r"|phi|psi|omega|angle|mass|weight|length|height|radius|position|speed|velocity|momentum"
    r"|energy|gravity|force|torque|damping|friction|stiffness|amplitude|frequency|time)(?![^\W_])",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(
    r"(.+?)\s*(?:\((.*)\)|\[(.*)\]|(?:/|,| in )(?P<loose>.+)"
    r"|[ _]((?:deg|rad)(?:rees?|ians?)?(?:/s)?)|([°º]))",
    re.IGNORECASE | re.DOTALL,
)
# Any other sign, as in x', -x or |x|, makes it another quantity than x.
_HARMLESS = re.compile(r"[\s$\\{]*\w(?:[\w\s.{}-]*\w)?[\s$}:=.]*")


def is_label_name(title: str) -> bool:
    words = re.findall(r"[^\W_]+", title.lower())
    return all(word.removesuffix("s") in LABEL_WORDS for word in words)


def is_quantity_name(title: str) -> bool:
    """Whether a title reads like a physical quantity, even though its cells read like 007."""
    return bool(re.search(r"\d", title) or _WITH_UNIT.fullmatch(title) or _QUANTITY.search(title))


def split_title(title: str) -> tuple[str, str]:
    """The name and the unit in a title such as ``theta1 (deg)`` or ``m2 / kg``."""
    match = _WITH_UNIT.fullmatch(title)
    if not match:
        return title, ""
    if match["loose"] and "/" in title and not is_likely_unit(match["loose"]):
        raise ValueError(
            f"column {quoted(title)} may be a ratio or have a unit: put a unit in brackets"
        )
    return match[1], "".join(filter(None, match.groups()[1:])).strip()


def storable(title: str) -> str:
    """A name that NetCDF and Zarr can store."""
    return re.sub(r"\W+", "_", unicodedata.normalize("NFKC", title)).strip("_") or "number"


def meanings(model: Model) -> dict[str, str]:
    """The variable or parameter that each accepted name stands for."""
    own = {name: name for name in model.variables + model.parameters}
    return own | {f"{name}_0": name for name in model.variables}


def matching(name: str, known: Collection[str]) -> str:
    """The one known name that is `name` in some letter case or with a subscript, or else `name`."""

    def key(text: str) -> str:
        return re.sub("_+(?=[1-9])", "", folded(text).lower())

    alike = [other for other in known if key(other) == key(name)]
    return alike[0] if len(alike) == 1 and name not in known else name


def symbol(title: str, own: Collection[str]) -> str:
    """The name of a value: as one of a system's `own`, or else with θ 1 spelt theta1."""

    def spelt(letter: re.Match[str]) -> str:
        return unicodedata.name(letter[0].lower()).split()[-1].lower().replace("lamda", "lambda")

    joined = re.sub(r"(?<=[^\W\d])\s+(?=\d)", "", title)
    forms = [title, joined]
    if _HARMLESS.fullmatch(title) and folded(title) == unicodedata.normalize("NFKC", title):
        forms = [title, storable(title), storable(joined)]
    for name in forms:
        if matching(name, own) in own:
            return name
    return re.sub(r"(?<![^\W\d_])[α-ωΑ-Ω](?![^\W\d_])", spelt, forms[-1])
