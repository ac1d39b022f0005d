"""Polynomial terms of the scaled numeric columns."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.scaling import StandardScaler
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class PolynomialExpander:
    """Generates the scaled products of degree 2 and higher."""

    # (terms, degree): 1-based input columns. Terms of lower degree are left-padded with 0.
    terms: Array
    scaler: StandardScaler

    @classmethod
    def fit(cls, values: Array, config: PreprocessingConfig) -> Self:
        column_numbers = range(1, 1 + values.shape[1])
        padded_terms = [
            (0,) * (config.degree - degree) + factors
            for degree in range(2, config.degree + 1)
            for factors in combinations_with_replacement(column_numbers, degree)
        ]
        terms = np.array(padded_terms, int).reshape(-1, config.degree)
        return cls(terms, StandardScaler.fit(_multiply_columns(values, terms), config.scale))

    @property
    def source_indices(self) -> Array:
        return self.terms[:, -1] - 1

    def transform(self, values: Array) -> Array:
        return self.scaler.transform(_multiply_columns(values, self.terms))

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        products = [_describe_product(term, input_columns) for term in self.terms.tolist()]
        return self.scaler.get_output_columns(products)

    def export_arrays(self) -> StoredArrays:
        return self.scaler.export_arrays() | {"products": self.terms}


def _multiply_columns(values: Array, terms: Array) -> Array:
    factors = np.hstack([np.ones((len(values), 1)), values])
    products = factors[:, terms[:, 0]]
    for factor_indices in terms.T[1:]:
        products *= factors[:, factor_indices]
    return products


def _describe_product(term: list[int], input_columns: list[OutputColumn]) -> OutputColumn:
    powers = Counter(column_number - 1 for column_number in term if column_number)
    name = " × ".join(
        input_columns[index].name + (f"^{power}" if power > 1 else "")
        for index, power in powers.items()
    )
    return input_columns[term[-1] - 1]._replace(name=name, fill_value=None, is_constant=False)
