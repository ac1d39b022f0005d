"""Recognizes the usual wordings of a non-response, such as "Refused" and "Don't know".

The wording is only evidence: a refused application is an outcome. Callers combine it with the
other values of the column.
"""

import re

from separatrix.data.parsing.normalization import make_category_key

_NONRESPONSE = re.compile(
    r"refus(ed|al)( to \w+)?|declined? to \w+|(prefer|would rather|rather) not( to)? \w+"
    r"|(don'?t|do not|does not|doesn'?t) know|can'?t (say|choose)|dk|unknown|missing( data| value)?"
    r"|no (answer|response|reply|data)|non-?response|inap(plicable)?|skipped"
    r"|not (answered|applicable|ascertained|asked|available|known|recorded|reported|stated)"
    r"|keine angabe|wei(ß|ss) nicht|verweigert|ne sait pas|sans réponse|refus"
    r"|no sabe|no contesta|no responde|não sabe|não respondeu"
)
# Codebooks often repeat the code in its label, as in "-9. Refused" or "[99] No answer".
_CODE_PREFIX = re.compile(r"^[\[(]?-?\d+[\]).:]?\s+")
_ALTERNATIVE_SEPARATOR = re.compile(r"\s*[/;]\s*|\s+or\s+")


def has_nonresponse_wording(label: str) -> bool:
    """Whether a label, or one of its alternatives as in "Don't know/Not sure", says no answer."""
    text = _CODE_PREFIX.sub("", make_category_key(label)).replace("’", "'")
    return any(_NONRESPONSE.fullmatch(part) for part in _ALTERNATIVE_SEPARATOR.split(text))
