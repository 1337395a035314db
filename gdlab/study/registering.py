"""Log a run as an MLflow model, and register it."""

import ast
import re
import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import gdlab
from gdlab import model as loader
from gdlab.analysis.prediction import model_of
from gdlab.digests import value_digest
from gdlab.model import Model
from gdlab.records import names
from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.tracking import Store
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.registry import Registry
from gdlab.tracking.whole import read_whole_record

_MANIFEST = f"{names.MODEL_FOLDER}/MLmodel"


def register(store: Store, run: Run, name: str | None) -> tuple[Record, int | None]:
    """The run's record and, given a name, the version under it. A model that is logged is never changed."""
    record = read_whole_record(store, run)
    model = model_of(record)
    try:
        store.read_artifact(run.id, _MANIFEST)
    except DamagedFile:
        files = _model_files(model, run)
        manifest = {_MANIFEST: files.pop(_MANIFEST)}
        store.write_artifacts(run.id, files)
        store.write_artifacts(run.id, manifest)  # Last, so that a model that has it is whole
    return record, None if name is None else Registry(store).register(run.id, name)


def _model_files(model: Model, run: Run) -> dict[str, bytes]:
    configure_mlflow()
    import mlflow.pyfunc
    from mlflow.models import Model as Metadata
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    # Under `double`, MLflow would refuse a column of whole numbers; under `string`, numbered categories.
    # A sparse matrix has no `inputs`: its columns are too many to list, and each may be left out.
    inputs = [ColSpec(AnyType(), raw.name) for raw in model.encoding.inputs]
    outputs = [ColSpec("double", "prediction")]
    if model.classes:
        are_text = any(isinstance(label, str) for label in model.classes)
        outputs.append(ColSpec("string" if are_text else "double", "class"))
    # MLflow would warn that there is no input example. One would be a row of the user's data.
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        data, folder = Path(scratch, "model.json"), Path(scratch, names.MODEL_FOLDER)
        data.write_text(model.to_json())
        package = _copy_code(Path(scratch))
        mlflow.pyfunc.save_model(
            folder,
            loader_module=_renamed(loader.__name__, package.name),
            data_path=str(data),
            code_paths=[str(package)],
            mlflow_model=Metadata(names.MODEL_FOLDER, run.id),
            signature=ModelSignature(Schema([*inputs]) if inputs else None, Schema([*outputs])),
            pip_requirements=[f"{library}=={version(library)}" for library in loader.REQUIREMENTS],
            uv_project_path=scratch,  # Or MLflow would take the lock file of the user's project.
        )
        files = filter(Path.is_file, folder.rglob("*"))
        return {file.relative_to(scratch).as_posix(): file.read_bytes() for file in files}


def _copy_code(folder: Path) -> Path:
    """The code that predicts, as a package of its own.

    So the model needs no gdlab, which is on no index. MLflow puts that code first on Python's path, where
    under the name `gdlab` it would hide the real one, or another model's.
    """
    sources = _sources(loader.__name__)
    package = folder / f"gdlab_model_{value_digest(sources)[:8]}"
    for name, text in sources.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(_renamed(text, package.name), "utf-8")
        for parent in Path(name).parents:
            (package / parent / "__init__.py").touch()
    return package


def _sources(module: str) -> dict[str, str]:
    """The text of the module, and of those of gdlab's that it leads to, by their paths within gdlab."""
    root, waiting = Path(gdlab.__file__).parent, [module]
    sources: dict[str, str] = {}
    for each in waiting:
        name = each.removeprefix("gdlab.").replace(".", "/") + ".py"
        if name not in sources and (root / name).is_file():
            sources[name] = (root / name).read_text("utf-8")
            for node in ast.walk(ast.parse(sources[name])):
                if isinstance(node, ast.ImportFrom) and node.module and node.module.split(".")[0] == "gdlab":
                    waiting += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return sources


def _renamed(text: str, package: str) -> str:
    """A module's name or its imports, under another package."""
    return re.sub(r"(?m)(\A|^ *from )gdlab\b", rf"\g<1>{package}", text)
