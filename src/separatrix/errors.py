"""Errors that users see without a traceback, and helpers that format their messages."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MAX_LISTED_CHOICES = 30
_MAX_MESSAGE_LENGTH = 500


class StudyError(ValueError):
    """An error in the user's input. The message gives its location, its cause and the remedy."""


class AmbiguousInputError(StudyError):
    """An ambiguity in the data that a key of the dataset resolves. The message names the key."""


class ReadingWarning(UserWarning):
    """A property of new rows that may make their predictions less accurate."""


@contextmanager
def error_context(location: object) -> Iterator[None]:
    """Prefix the message of any StudyError raised inside with `location`, a file or a key."""
    try:
        yield
    except StudyError as error:
        error.args = (f"{location}: {error}",)
        raise error from None


def require(condition: object, message: str, error_type: type[StudyError] = StudyError) -> None:
    """Raise `error_type(message)` unless `condition` is true."""
    if not condition:
        raise error_type(message)


def format_quoted_names(names: Iterable[object], max_items: int = 12) -> str:
    """Format names as "'a', 'b' and 3 more", showing at most `max_items` of them."""
    quoted_names = [f"'{name}'" for name in names]
    omitted_count = len(quoted_names) - max_items
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(quoted_names[:max_items]) + suffix


def make_unknown_name_error(kind: str, name: object, choices: Iterable[str]) -> StudyError:
    """Build the error for a `name` that is not in `choices`, suggesting the closest match."""
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    close_matches = get_close_matches(str(name).lower(), choices_by_lowercase, n=1)
    if close_matches:
        suggestion = f"Did you mean '{choices_by_lowercase[close_matches[0]]}'?"
    elif choices_by_lowercase:
        listed_choices = format_quoted_names(choices_by_lowercase.values(), _MAX_LISTED_CHOICES)
        suggestion = f"Choose from {listed_choices}."
    else:
        suggestion = "Remove it."
    return StudyError(f"unknown {kind} '{name}'. {suggestion}")


def format_exception(error: BaseException) -> str:
    """Format an exception as one line that fits in a table cell."""
    message = " ".join(str(error).split())[:_MAX_MESSAGE_LENGTH]
    return message if isinstance(error, StudyError) else f"{type(error).__name__}: {message}"


def is_out_of_disk(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def raise_if_transient(error: Exception) -> None:
    """Re-raise an out-of-memory or out-of-disk error.

    Such an error is no result of the model, so the job must fail and be run again.
    """
    if is_out_of_disk(error) or isinstance(error, MemoryError):
        raise error
