"""The several ways in which one name can be typed."""

import re
import unicodedata
from collections.abc import Collection

DOT = "_dot"  # ends the name of a velocity that was given none
_FUNCTION_OF_TIME = re.compile(r"(\w+)\(\w+\)|Derivative\((\w+)\((\w+)\), \3\)")


def folded(name: str) -> str:
    """A name with one form for letters that have several, such as ϕ and φ. x² is not x2."""
    parts = re.split("([⁰¹²³⁴-⁻]+)", name)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return "".join(parts)


def spelt_as(name: str, known: Collection[str]) -> str:
    """The one known name that is `name` in another form, or else `name`.

    Python itself turns the keyword ℓ into l, and keyboards differ in which µ they type.
    SymPy's q(t) is q, and its derivative is q_dot.
    """
    if name in known:
        return name
    timed = _FUNCTION_OF_TIME.fullmatch(name)
    wanted = folded((timed[1] or timed[2] + DOT) if timed else name)
    alike = [other for other in known if folded(other) == wanted]
    return alike[0] if len(alike) == 1 else name
