"""Run benchmark cases, and write their rows into docs/benchmarks.md."""

import argparse
import importlib
import inspect
import re
import statistics
from collections.abc import Mapping

from bayesloom.runtime.files import write_bytes
from benchmarks.harness import CASES, ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
MEAN = "geometric mean"


def cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")]


def section(name: str, rows: dict[str, dict[str, str]]) -> str:
    case = CASES[name]
    rows = {item: rows[item] for item in case.items if item in rows}
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    means = {}
    for column in columns:
        ratios = [re.fullmatch(r"([\d.]+)x", row.get(column, "")) for row in rows.values()]
        if len(ratios) > 3 and all(ratios):
            means[column] = f"{statistics.geometric_mean(float(ratio[1]) for ratio in ratios):.1f}x"
    table = [["input", *columns], ["---"] * (len(columns) + 1)]
    for item, row in (rows | ({MEAN: means} if means else {})).items():
        table.append([item, *(row.get(column, "") for column in columns)])
    lines = "\n".join(f"| {' | '.join(line)} |" for line in table)
    return f"## {case.title}\n\n`python -m benchmarks {name}`\n\n{inspect.getdoc(case.measure)}\n\n{lines}\n"


def record(name: str, item: str, row: Mapping[str, object]) -> None:
    """Put one row in its table, keep the other rows, and keep the sections in order of name."""
    preface, *parts = re.split(r"\n(?=## )", PAGE.read_text("utf-8"))
    sections = {re.findall(r"`python -m benchmarks (\S+)`", part)[0]: part for part in parts}
    table = [cells(line) for line in sections.get(name, "").splitlines() if line.startswith("|")]
    rows = {line[0]: dict(zip(table[0][1:], line[1:], strict=True)) for line in table[2:]}
    rows = {key: {column: cell for column, cell in old.items() if column in row} for key, old in rows.items()}
    sections[name] = section(name, rows | {item: {column: str(cell) for column, cell in row.items()}})
    write_bytes(PAGE, "\n".join([preface, *(sections[key] for key in sorted(sections))]).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", help="an area such as exact, or a case such as exact.marginals")
    parser.add_argument("items", nargs="*", help="run only these rows")
    parser.add_argument("--no-record", action="store_true", help="print the rows and leave the page alone")
    arguments = parser.parse_args()
    areas = sorted(path.stem for path in (ROOT / "benchmarks" / "cases").glob("[a-z]*.py"))
    for area in [arguments.case.partition(".")[0]] if arguments.case else areas:
        importlib.import_module(f"benchmarks.cases.{area}")
    for name, case in CASES.items():
        if arguments.case in (None, name, name.partition(".")[0]):
            for item in (item for item in case.items if item in (arguments.items or case.items)):
                row = case.measure(item)
                print(f"{name} {item}:", "; ".join(f"{key} {cell}" for key, cell in row.items()), flush=True)
                if not arguments.no_record:
                    record(name, item, row)


if __name__ == "__main__":
    main()
