"""What a model file may ask of the machine."""

from bayesloom.errors import FormatError

MOST_BYTES = 500_000_000
MOST_UNPACKED_BYTES = 100_000_000  # of a compressed file; unpacking this much takes under a second
MOST_ENTRIES = 50_000_000  # in all tables together
MOST_NESTING = 100


def check_entries(entries: float, tables: str) -> None:
    """Call this with the declared size of some tables, before making them."""
    if entries > MOST_ENTRIES:
        raise FormatError(f"{tables} would pass the limit of {MOST_ENTRIES:,} table entries in a file.")


def check_nesting(depth: int) -> None:
    if depth > MOST_NESTING:
        raise FormatError(f"The file is nested deeper than the limit of {MOST_NESTING} levels.")
