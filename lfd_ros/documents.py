"""YAML files, and their checking against pydantic models, with errors of one line."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from lfd_ros.errors import LfdError

Checked = TypeVar("Checked", bound=BaseModel)
AnyCase = BeforeValidator(lambda word: str(word).strip().lower())

LARGEST_DOCUMENT = 2_000_000
CONFIG = Path(__file__).parent / "config"


class Section(BaseModel):
    """A mapping in a file. The letter case of its keys does not matter, and a key with no value is not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    read_elsewhere: ClassVar[tuple[str, ...]] = ()
    """Keys that are allowed, and skipped."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        data = _with_plain_keys(data)
        require_known("key", data, [*cls.model_fields, *cls.read_elsewhere])
        for key, value in data.items():
            # pydantic would take them for 1 and 0.
            has_flag = any(isinstance(item, bool) for item in (value if isinstance(value, list) else [value]))
            if has_flag and key in cls.model_fields and "float" in str(cls.model_fields[key].annotation).lower():
                raise LfdError(f"{key} must hold numbers, not {value}")
        return {key: value for key, value in data.items() if value is not None and key in cls.model_fields}


def require_known(kind: str, names: Collection[str], known: Collection[str]) -> None:
    """Raise unless all `names` are `known`, with the nearest known name, or else all of them."""
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}"
            raise LfdError(f"unknown {kind} {name!r}. {advice}")


def shipped_or_file(kind: str, name: str | Path) -> Path:
    """The file of the shipped vehicle or map of that name, or else the file at that path."""
    shipped = {path.stem: path for path in sorted((CONFIG / f"{kind}s").glob("*.yaml"))}
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise LfdError(f"the {kind} {str(name)!r} is neither a file nor one of those shipped: {', '.join(shipped)}")
    return path


def read_yaml(path: str | Path) -> dict[str, Any]:
    """The mapping in a YAML 1.2 file, as plain data, with its top-level keys in lower case."""
    try:
        if Path(path).stat().st_size > LARGEST_DOCUMENT:
            raise LfdError(f"it is over the limit of {LARGEST_DOCUMENT / 1e6:g} MB for a YAML file")
        # Text pasted from a web page holds no-break spaces, which YAML does not count as spaces.
        text = Path(path).read_text(encoding="utf-8-sig").replace("\xa0", " ")
        if "*" in text and _measure_node(YAML(typ="safe", pure=True).compose(text), {}) > LARGEST_DOCUMENT:
            raise LfdError(f"its aliases expand to over the limit of {LARGEST_DOCUMENT / 1e6:g} MB for a YAML file")
        document = YAML(typ="safe", pure=True).load(text)
        if not isinstance(document, dict):
            raise LfdError("it is empty" if document is None else "it must hold lines of the form 'key: value'")
        return _with_plain_keys(document)
    except OSError as error:
        raise LfdError(f"{path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        cause = "indent with spaces, not tabs" if "'\\t'" in cause else re.sub(r" with value .*", "", cause, flags=re.S)
        raise LfdError(f"{path}, line {(error.problem_mark or error.context_mark).line + 1}: {cause}") from None
    except (YAMLError, UnicodeDecodeError) as error:
        raise LfdError(f"{path} is not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise LfdError(f"{path}: {error}") from None


def write_yaml(document: Mapping[str, Any], path: Path) -> None:
    """Write plain data to a new file, in the order given."""
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 4096
    with path.open("x", encoding="utf-8") as file:
        yaml.dump(dict(document), file)


def validated(model_class: type[Checked], data: Any, source: str | Path) -> Checked:
    """`data` as a `model_class`. The error names `source`, the key and the first fault."""
    try:
        return model_class.model_validate(data)
    except ValidationError as error:
        raise LfdError(f"{source}: {_described(error.errors()[0])}") from None


def _measure_node(node: Any, sizes: dict[int, float]) -> float:
    """About how many characters it would take with its aliases written out. Infinite if it holds itself."""
    if id(node) not in sizes:
        sizes[id(node)] = math.inf
        parts = node if isinstance(node, tuple) else getattr(node, "value", "")
        sizes[id(node)] = 1 + (
            len(parts) if isinstance(parts, str) else sum(_measure_node(each, sizes) for each in parts)
        )
    return sizes[id(node)]


def _with_plain_keys(data: Mapping[Any, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in data.items():
        if (name := re.sub(r"[\s-]+", "_", str(key).strip().lower())) in plain:
            raise LfdError(f"found duplicate key {name!r}")
        plain[name] = value
    return plain


def _described(fault: Mapping[str, Any]) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    if fault["type"] == "missing":
        return f"{key} is missing"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] == "too_long":
        return f"{key} takes {fault['ctx']['max_length']} values, not {fault['ctx']['actual_length']}"
    shapes = {"tuple_type": "should be a list, such as [1, 2]", "model_type": "should hold keys and values"}
    wanted = shapes.get(fault["type"]) or fault["msg"].removeprefix("Input ").partition(", unable")[0]
    return f"{key or 'it'} {wanted}, not {fault['input']!r:.60}"
