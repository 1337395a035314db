"""Load datasets, doing each piece of work once."""

from copy import deepcopy
from dataclasses import replace

from gdlab.data.config import Call, DatasetConfig, File
from gdlab.data.dataset import Dataset
from gdlab.data.design.classes import labelled, with_classes
from gdlab.data.design.encoding import Encoding
from gdlab.data.design.matrix import choose_design
from gdlab.data.design.sparse import as_needed, sparse_dataset
from gdlab.data.tables.frames import as_table, join
from gdlab.data.tables.names import counted
from gdlab.data.tables.table import Table
from gdlab.errors import InputError


class DatasetLoader:
    """It reads each source once, and configs that give the same data share one Dataset."""

    def __init__(self) -> None:
        self._tables: dict[File | Call, Table] = {}
        self._by_config: dict[DatasetConfig, Dataset] = {}
        self._by_design: dict[tuple[DatasetConfig, Encoding, tuple[str, ...]], Dataset] = {}

    def load(self, config: DatasetConfig) -> Dataset:
        seed = config.seed if config.validation or config.folds else 0
        config = replace(config, normalize=True, ddof=0, seed=seed)
        if config not in self._by_config:
            self._by_config[config] = self._build(*as_needed(self.table(config.source), config))
        return self._by_config[config]

    def keep_only(self, source: File | Call | None) -> None:
        """Forget the datasets, and the tables of other sources."""
        self._tables = {key: table for key, table in self._tables.items() if key == source}
        self._by_config, self._by_design = {}, {}

    def _build(self, table: Table, config: DatasetConfig) -> Dataset:
        if table.sparse:
            return sparse_dataset(table, config, table.source)
        table, classes = with_classes(table, config)
        design = choose_design(table, config)
        key = (replace(config, intercept=True, sparse=None), design.encoding, design.notes)
        if key not in self._by_design:
            self._by_design[key] = labelled(design.build(table.source), classes)
        return self._by_design[key]

    def table(self, source: File | Call | None) -> Table:
        if source is None:
            raise InputError("The dataset has no source: set dataset.path or dataset.function.")
        if source not in self._tables:
            table = _call(source) if isinstance(source, Call) else _read(source)
            size = f"{counted(len(table), 'row')}, {counted(table.width, 'column')}"
            self._tables[source] = replace(table, source=f"{table.source}; {size}")
        return self._tables[source]


def _read(file: File) -> Table:
    from gdlab.data.files import read

    return read(file)


def _call(call: Call) -> Table:
    with call.code.running():
        data = call.code.function(**deepcopy(call.arguments))
    if isinstance(data, tuple) and len(data) == 2:
        table = join(*data)
    else:
        table = as_table(data, f"The result of {call.code.name}()", prefix="")
    return replace(table, source=call.code.name if call.code.built_in else f"{call.code.name}()")
