"""Loading and saving: from a file's extension to the module that knows its format."""

from importlib import import_module
from pathlib import Path
from typing import Any

from bayesloom.errors import BayesloomError, FormatError
from bayesloom.formats.builder import Draft
from bayesloom.formats.limits import MOST_BYTES
from bayesloom.graph.dag import DAG
from bayesloom.runtime.files import PathLike, extension, read_bytes, write_bytes

FORMATS = {".json": "native", ".bif": "bif", ".uai": "uai"}


def _module(path: PathLike) -> Any:
    if extension(path) not in FORMATS:
        raise FormatError(f"{Path(path).name} does not end in one of {', '.join(FORMATS)}.")
    return import_module(f"bayesloom.formats.{FORMATS[extension(path)]}")


def _read(path: PathLike, finish: Any) -> Any:
    module, data = _module(path), read_bytes(path, MOST_BYTES)
    try:
        found = module.read(data)
        return finish(found) if isinstance(found, Draft) else found
    except BayesloomError as error:
        raise FormatError(f"{path}: {error}") from error


def load(path: PathLike) -> Any:
    return _read(path, Draft.network)


def load_structure(path: PathLike) -> DAG:
    found = _read(path, Draft.structure)
    return found if isinstance(found, DAG) else found.dag


def save(model: Any, path: PathLike) -> None:
    write_bytes(path, _module(path).write(model).encode())
