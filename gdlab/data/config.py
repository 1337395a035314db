"""The `dataset` part of a config, typed and checked."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from gdlab import require
from gdlab.data import builtin
from gdlab.errors import InputError, unknown
from gdlab.plugins.code import Code, load, signature

FORMATS = ("csv", "tsv", "whitespace", "xlsx", "parquet", "npy", "npz", "libsvm", "arff")
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "whitespace": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}
MOST_FOLDS = 1000


@dataclass(frozen=True)
class File:
    """A file and how to read it. None leaves the choice to the reader."""

    path: str
    format: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    header_row: int | None = None
    footer: int | None = None
    comments: str | None = None
    totals: str | None = None
    encoding: str = "utf-8"

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"


@dataclass(frozen=True)
class Call:
    """A function that makes the data."""

    code: Code
    arguments: Mapping[str, Any] = field(compare=False)
    spelling: str
    """Of the arguments. Unlike them, it can be hashed."""


@dataclass(frozen=True)
class DatasetConfig:
    """Where the data comes from, and how it becomes X and y. `source` is None for arrays in memory."""

    name: str = "arrays"
    source: File | Call | None = None
    normalize: bool = True
    ddof: int = 0
    sparse: bool | None = None
    """None for `auto`."""
    intercept: bool = True
    degree: int = 1
    validation: float = 0.0
    folds: int = 0
    fold: int | None = None
    """The one that is held out, counted from 1."""
    seed: int = 0
    target: str | None = None
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    na_values: tuple[str, ...] = ()
    missing: str = "drop"
    positive: str | None = None
    classes: bool = False
    """Whether the loss needs the target as 0 and 1."""

    @classmethod
    def parse(cls, mapping: Mapping[str, Any]) -> Self:
        """Check every key and value, without reading or making any data."""
        given = {key: mapping.get(key, default) for key, default in _COMMON.items()}
        own = {key: value for key, value in mapping.items() if key not in _COMMON}
        degree, validation, seed = validate_design(given["degree"], given["validation"], given["seed"])
        folds, fold = validate_folds(given["folds"], given["fold"])
        if folds and validation:
            raise InputError("dataset.folds and dataset.validation both hold rows out. Choose one.")
        normalize = require.flag("dataset.normalize", given["normalize"])
        ddof = require.count("dataset.ddof", given["ddof"], least=0, most=1)
        function = own.pop("function", None)
        return cls(
            name=_text("name", given["name"]),
            source=_file(own) if function is None else _call(load(function), own, seed),
            normalize=normalize,
            ddof=ddof if normalize else 0,
            sparse=validate_sparse(given["sparse"]),
            intercept=require.flag("dataset.intercept", given["intercept"]),
            degree=degree,
            validation=validation,
            folds=folds,
            fold=fold,
            seed=seed,
            target=None if given["target"] is None else _text("target", given["target"]),
            features=None if given["features"] is None else _texts("features", given["features"]),
            exclude=_texts("exclude", given["exclude"]),
            categorical=_texts("categorical", given["categorical"]),
            na_values=_texts("na_values", given["na_values"]),
            missing=require.choice("dataset.missing", given["missing"], ("drop", "median")),
            positive=None if given["positive"] is None else _text("positive", given["positive"]),
            classes=require.flag("dataset.classes", given["classes"]),
        )


_COMMON = {each.name: each.default for each in fields(DatasetConfig) if each.name != "source"}
_FILE_KEYS = [each.name for each in fields(File) if each.name != "header_row"]


def validate_design(degree: object, validation: object, seed: object) -> tuple[int, float, int]:
    return (
        require.count("dataset.degree", degree),
        require.number("dataset.validation", validation, least=0, below=1),
        require.count("dataset.seed", seed, least=0, most=2**64 - 1),
    )


def validate_sparse(sparse: object) -> bool | None:
    if sparse is None or isinstance(sparse, bool):
        return sparse
    if sparse != "auto":
        raise InputError(f"dataset.sparse must be auto, true or false, not {sparse!r}.")
    return None


def validate_folds(folds: object, fold: object) -> tuple[int, int | None]:
    if folds is None or folds == 0:
        if fold is not None:
            raise InputError("dataset.fold names one of dataset.folds: add that, as in dataset.folds=5.")
        return 0, None
    count = require.count("dataset.folds", folds, least=2, most=MOST_FOLDS)
    return count, None if fold is None else require.count("dataset.fold", fold, most=count)


def _call(code: Code, given: dict[str, Any], seed: int) -> Call:
    parameters = [name for name, _ in signature(code.function)]
    _refuse_unknown(given, parameters)
    if "seed" in parameters:
        given["seed"] = seed
    arguments = code.arguments("dataset", given)
    if code.function is builtin.synthetic:
        given = builtin.validate_synthetic(**arguments)
    return Call(code, given, repr(sorted(given.items())))


def _file(given: dict[str, Any]) -> File:
    _refuse_unknown(given, _FILE_KEYS)
    options = {key: value for key, value in given.items() if value is not None}
    if options.get("path", "") == "":
        raise InputError("Say which file to read: set dataset.path, as in dataset.path=houses.csv.")
    for key in options.keys() - {"header", "footer"}:
        options[key] = _text(key, options[key])
    if "format" in options:
        options["format"] = require.choice("dataset.format", options["format"].lower(), FORMATS)
    if "separator" in options:
        options["separator"] = _separator(options["separator"])
    if "decimal" in options and options["decimal"] not in DECIMAL_MARKS.values():
        options["decimal"] = DECIMAL_MARKS[
            require.choice("dataset.decimal", options["decimal"], DECIMAL_MARKS)
        ]
    if not isinstance(options.get("header", True), bool):
        row = require.count("dataset.header", options["header"], alternative="true', 'false")
        options |= {"header": True, "header_row": row}
    for key in options.keys() & {"comments", "totals"}:
        require.choice(f"dataset.{key}", options[key], ("skip", "keep"))
    if "footer" in options:
        options["footer"] = require.count("dataset.footer", options["footer"], least=0)
    file = File(**options)
    try:
        "".encode(file.encoding)
    except (LookupError, ValueError):
        raise unknown("dataset.encoding", file.encoding, ("utf-8", "utf-16", "cp1252", "latin-1")) from None
    return file


def _separator(text: str) -> str:
    text = text.replace(r"\t", "\t")
    if len(text) == 1 and text.isascii() and text not in '"\r\n':
        return text
    return SEPARATORS[require.choice("dataset.separator", text, SEPARATORS)]


def _refuse_unknown(given: Mapping[str, Any], own: list[str]) -> None:
    for key in given:
        if key not in own:
            raise unknown("key", f"dataset.{key}", [f"dataset.{name}" for name in (*own, *_COMMON)])


def _text(key: str, value: object) -> str:
    """Hydra types a name such as 2020 as a number: give it back as text."""
    if isinstance(value, str | int | float):
        return str(value)
    raise InputError(f"dataset.{key} must be a name, not {value!r}.")


def _texts(key: str, value: object) -> tuple[str, ...]:
    values = () if value is None else value if isinstance(value, list | tuple) else [value]
    return tuple(_text(key, item) for item in values)
