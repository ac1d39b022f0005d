"""Escapes user-supplied text for LaTeX and Markdown."""

import re
import unicodedata

_LATEX_ESCAPES = frozendict(
    {
        **{character: f"\\{character}" for character in "&%$#_"},
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        # After the \\ that ends a table row, these would be parsed as its arguments.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "×": r"\ensuremath{\times}",
        "≤": r"\ensuremath{\leq}",
        "≥": r"\ensuremath{\geq}",
        "−": r"\ensuremath{-}",
    }
)
_LATIN_EXTENDED_A_END = 0x180
_PDFLATEX_SUPPORTED_SYMBOLS = frozenset("–—‘’“”€…")
_PDFLATEX_UNSUPPORTED_LATIN = frozenset("ĦħĸĿŀŉŦŧſ")


def escape_latex(text: object) -> str:
    normalized = re.sub(r"\s+", " ", unicodedata.normalize("NFC", str(text)))
    escaped = "".join(map(_escape_latex_character, normalized))
    return re.sub("-(?=-)", "-{}", escaped)  # prevents the dash ligatures


def _escape_latex_character(character: str) -> str:
    if character in _LATEX_ESCAPES:
        return _LATEX_ESCAPES[character]
    code_point = f"{{[}}U+{ord(character):04X}{{]}}"
    if not character.isprintable():
        return code_point
    is_supported_latin = (
        ord(character) < _LATIN_EXTENDED_A_END and character not in _PDFLATEX_UNSUPPORTED_LATIN
    )
    if is_supported_latin or character in _PDFLATEX_SUPPORTED_SYMBOLS:
        return character
    # pdfLaTeX fails on other scripts, so it prints the code point; XeTeX and LuaTeX the character.
    return rf"{{\ifdefined\Umathcode {character}\else{code_point}\fi}}"


def make_latex_key(name: str) -> str:
    """Convert `name` to an argument of \\result, with code points for characters unsafe in TeX."""
    return re.sub(r"[^A-Za-z0-9_. -]", lambda match: f"+{ord(match[0]):X}", name)


def escape_markdown(text: object) -> str:
    single_line = re.sub(r"\s+", " ", str(text))
    escaped = re.sub(r"([\\`*_\[\]|$~])", r"\\\1", single_line)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
