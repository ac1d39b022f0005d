"""A misspelled name in a report template raises an error."""

import pytest
from jinja2 import UndefinedError

from separatrix.reporting.html.rendering import create_environment


@pytest.mark.parametrize(
    "source", ["{{ row.typo }}", "{% if row.typo %}{% endif %}", "{{ row.typo is not none }}"]
)
def test_undefined_name_raises(source):
    with pytest.raises(UndefinedError, match="typo"):
        create_environment().from_string(source).render(row={})
