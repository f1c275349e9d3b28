"""A Polars column of text as labels or numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesloom.data.columns import (
    FEW_NUMBERS,
    FREE_TEXT,
    MANY_NUMERALS,
    Column,
    Form,
    Labels,
    Numbers,
    for_kernel,
    narrowed,
)
from bayesloom.data.variable import MOST_STATES
from bayesloom.runtime.arrays import Array, Ints
from bayesloom.runtime.kernel import kernel

if TYPE_CHECKING:
    import polars as pl

_SLOTS = 1024


def text_column(series: "pl.Series", form: Form) -> Column:
    """Labels or, where the text spells many different numbers and few words, those numbers."""
    import polars as pl

    if labels := _few_labels(series):
        return labels
    if form == "labels":
        return _any_labels(series)
    values = series.cast(pl.Float64, strict=False)
    if values.null_count() > len(values) // 2:  # perhaps they are padded
        values = series.str.strip_chars().cast(pl.Float64, strict=False)
    word_rows = (values.is_null() & series.is_not_null()).arg_true()
    words = series.gather(word_rows)
    if (padded := words.str.strip_chars().cast(pl.Float64, strict=False)).count():
        values = values.scatter(word_rows, padded)
        word_rows, words = word_rows.filter(padded.is_null()), words.filter(padded.is_null())
    different = words.n_unique()
    many = (some.drop_nulls().n_unique() > MANY_NUMERALS for some in (values.head(1_000), values))
    if form == "numbers" or (different <= 2 * FEW_NUMBERS and any(many)):
        return Numbers(values.to_numpy(), word_rows.to_numpy(), _any_labels(words))
    return FREE_TEXT if different > MOST_STATES else _any_labels(series)


def physical_labels(series: "pl.Series", labels: Sequence[str], declared: bool = False) -> Labels:
    """An Enum or Categorical column, whose cells are positions among `labels` already."""
    codes = series.to_physical()
    codes = codes.fill_null(len(labels)) if series.has_nulls() else codes
    return Labels(narrowed(codes.to_numpy(), len(labels)), labels, declared)


def _any_labels(series: "pl.Series") -> Labels:
    import polars as pl

    categories = pl.Categories.random()
    coded = series.cast(pl.Categorical(categories))
    return physical_labels(coded, categories.to_series().to_list())


def _few_labels(series: "pl.Series") -> Labels | None:
    """The usual case, at four times the speed of a cast to Categorical.

    Labels are told apart by their 64-bit hashes. Two of so few share one with a chance below 1e-15.
    """
    numbered = numbered_keys(series.hash().to_numpy())
    return numbered and Labels(numbered[0], [series[row] for row in numbered[1]])


def numbered_keys(keys: Array) -> tuple[Array, list[int]] | None:
    """A code for each of some 64-bit keys, and the first row of each code; None if there are many."""
    codes, firsts = np.empty(len(keys), np.int8), np.empty(MANY_NUMERALS, np.int64)
    found = _number_keys(for_kernel(keys), codes, firsts)
    return None if found < 0 else (codes, firsts[:found].tolist())


@kernel
def _number_keys(keys: Array, codes: Array, firsts: Ints) -> int:
    """By a table with linear probing. Returns how many different keys there are, or −1 if too many."""
    known, slots, found = np.zeros(_SLOTS, np.uint64), np.zeros(_SLOTS, np.int8), 0  # a slot holds code + 1
    for row in range(len(keys)):
        key = keys[row]
        slot = ((key & np.uint64(0xFFFFFFFF)) * np.uint64(0x9E3779B1) >> np.uint64(22)) % np.uint64(_SLOTS)
        while known[slot] != key or not slots[slot]:
            if slots[slot]:
                slot = (slot + np.uint64(1)) % np.uint64(_SLOTS)
            elif found == len(firsts):
                return -1
            else:
                known[slot], slots[slot], firsts[found] = key, found + 1, row
                found += 1
        codes[row] = slots[slot] - 1
    return found
