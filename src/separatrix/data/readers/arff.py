"""Reads Weka's ARFF. It is tokenized as Weka does it, since Python's readers reject many files."""

import re

import pandas as pd

from separatrix.data.config import ReadOptions
from separatrix.data.table import RawTable, make_typed_table, to_text_column
from separatrix.errors import StudyError, error_context, require
from separatrix.utils.limits import check_cell_count

# A comment, a quoted string, a brace, a bare word, or an empty value between two commas.
_TOKEN = re.compile(r"""%.*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|[^\s,{}%]+|(?<=,)\s*(?=,)""")
_ESCAPES = frozendict(n="\n", r="\r", t="\t")
# A date attribute declares a pattern of Java's SimpleDateFormat: quoted text, or a run of a letter.
_DATE_PATTERN_TOKEN = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_STRPTIME_DIRECTIVES = frozendict(
    {
        r"yy": "%y",
        r"y+": "%Y",
        r"MM?": "%m",
        r"MMM": "%b",
        r"M+": "%B",
        r"d+": "%d",
        r"D+": "%j",
        r"E{1,3}": "%a",
        r"E+": "%A",
        r"H+": "%H",
        r"h+": "%I",
        r"a+": "%p",
        r"m+": "%M",
        r"s+": "%S",
        r"SSS": "%f",
        r"z+": "%Z",
        r"Z+|X+": "%z",
    }
)


def read_arff(lines: list[str]) -> RawTable:
    names: list[str] = []
    nominal_values: list[list[str] | None] = []  # None for an attribute that is not nominal
    date_patterns: dict[int, str] = {}  # by attribute index
    rows, line_numbers = [], []
    in_data_section = False
    for line_number, line in enumerate(lines, 1):
        tokens = [token.strip() for token in _TOKEN.findall(line) if not token.startswith("%")]
        if not any(tokens):
            continue
        if in_data_section:
            with error_context(f"line {line_number}"):
                rows.append(_parse_row(tokens, nominal_values))
            line_numbers.append(line_number)
        elif tokens[0].lower() == "@attribute":
            require(
                len(tokens) > 2 and tokens[2].lower() != "relational",
                f"line {line_number}: an attribute must be numeric, nominal, a string or a date.",
            )
            if tokens[2].lower() == "date" and len(tokens) > 3:
                date_patterns[len(names)] = " ".join(map(_parse_token, tokens[3:]))
            names.append(_parse_token(tokens[1]))
            is_nominal = tokens[2] == "{"
            nominal_values.append(list(map(_parse_token, tokens[3:-1])) if is_nominal else None)
        elif tokens[0].lower() == "@data":
            in_data_section = True
            check_cell_count(len(lines) - line_number, len(names))
    columns = [[row[index] for row in rows] for index in range(len(names))]
    for index, pattern in date_patterns.items():
        with error_context(f"attribute '{names[index]}'"):
            columns[index] = _convert_to_iso_dates(columns[index], pattern, line_numbers)
    table = make_typed_table(
        names,
        [to_text_column(cells) for cells in columns],
        ReadOptions("arff", decimal="."),
        is_categorical=[values is not None for values in nominal_values],
    )
    table.describe_record = lambda record_index: f"line {line_numbers[record_index]}"
    return table


def _parse_row(tokens: list[str], nominal_values: list[list[str] | None]) -> list[str]:
    attribute_count = len(nominal_values)
    while len(tokens) > attribute_count and not tokens[-1]:
        tokens.pop()
    require("{" not in tokens[1:], "rows cannot have weights. Remove the last braces.")
    if tokens[0] == "{":  # a sparse row omits zeros, and the first value of a nominal attribute
        row = [values[0] if values else "0" for values in nominal_values]
        for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
            row[int(index)] = _parse_token(token)
    else:
        row = [_parse_token(token) for token in tokens]
    require(
        len(row) == attribute_count,
        f"it has {len(row)} values for {attribute_count} attributes. Quote values that contain a "
        "space or a comma, and write ? for a missing value.",
    )
    return row


def _convert_to_iso_dates(cells: list[str], pattern: str, line_numbers: list[int]) -> list[str]:
    strptime_format = _DATE_PATTERN_TOKEN.sub(_translate_date_token, pattern.replace("%", "%%"))
    text = pd.Series(cells, dtype=str)
    dates = pd.to_datetime(text, format=strptime_format, errors="coerce", utc=True)
    if (is_invalid := dates.isna() & (text != "")).any():
        index = int(is_invalid.argmax())
        raise StudyError(
            f"'{cells[index]}' on line {line_numbers[index]} does not have the date format "
            f'"{pattern}". Correct the value or the format.'
        )
    return dates.dt.strftime("%Y-%m-%d %H:%M:%S.%f").fillna("").tolist()


def _translate_date_token(token: re.Match[str]) -> str:
    if (quoted_text := token[1]) is not None:
        return quoted_text or "'"
    for letters, directive in _STRPTIME_DIRECTIVES.items():
        if re.fullmatch(letters, token[0]):
            return directive
    raise StudyError(
        f"'{token[0]}' in a date format is not supported. Write the dates as yyyy-MM-dd, or "
        "declare the attribute as a string."
    )


def _parse_token(token: str) -> str:
    """Remove quotes and escapes. An unquoted "?" is a missing value."""
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return "" if token == "?" else token
