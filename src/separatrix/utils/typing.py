"""Type aliases for arrays and for indices into them."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Index = slice | Array

# Selects every run or row. Callers test for it by identity, to skip a copy.
ALL = slice(None)
