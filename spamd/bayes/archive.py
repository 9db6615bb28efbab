"""The model file: a numpy .npz archive of plain numbers, with a JSON header in the member `header`."""

import json
import os
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spamd.bayes.likelihood import Array

FORMAT = "spamd.bayes"
VERSION = 1


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range | set | frozenset):
        return list(value)
    raise ValueError(f"cannot save {value!r}: labels and parameters must be strings or numbers")


def to_json(value: Any) -> Array:
    return np.frombuffer(json.dumps(value, default=_plain).encode(), dtype=np.uint8)


def from_json(member: Array) -> Any:
    return json.loads(member.tobytes())


def write(path: str | PathLike[str], header: dict[str, Any], arrays: dict[str, Array]) -> None:
    members: dict[str, Any] = {"header": to_json({"format": FORMAT, "version": VERSION} | header)} | arrays
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not a regular file")
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            np.savez_compressed(file, **members)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    with open(path, "rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))
            header = from_json(arrays.pop("header"))
            version = {FORMAT: header["version"]}[header["format"]]
        # zipfile, zlib and numpy's header parser each have errors of their own for a damaged file.
        except Exception as error:
            raise ValueError(f"{path} is not a saved model, or is damaged") from error
    if version != VERSION:
        raise ValueError(f"{path} has format version {version}, and this release reads {VERSION}: upgrade")
    return header, arrays


def member(arrays: dict[str, Array], name: str, *shape: int, signed: bool = False) -> Array:
    """A saved array, if it has the shape and values that it should."""
    array = arrays[name].astype(float)
    if array.shape != shape or not np.isfinite(array).all() or (not signed and (array < 0).any()):
        raise ValueError(f"its array {name!r} does not fit the model")
    return array
