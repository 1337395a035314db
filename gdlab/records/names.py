"""Every name under which gdlab stores something in MLflow. docs/tracking.md says what each holds."""

import re

# A run's files
CONFIG_FILE, RESULT_FILE, HISTORY_FILE, FIGURE_FILE = "config.yaml", "result.json", "history.csv", "run.png"
RECORD_FILES = (CONFIG_FILE, RESULT_FILE, HISTORY_FILE)
THETA_FILE, GAPS_FILE = "theta.npz", "gaps.npz"
MODEL_FOLDER = "model"

# A run's tags: its identity
KEY = "gdlab.key"
SETTING = "gdlab.setting"
PROBLEM = "gdlab.problem"
SPLIT = "gdlab.split"
SEED = "gdlab.seed"
INPUTS = "gdlab.inputs"
NUMERICS = "gdlab.numerics"
FORMAT = "gdlab.format"
ENTRY = "gdlab.entry"
CHECKSUM = "gdlab.checksum"
# How it is shown
LABEL = "gdlab.config"
PROBLEM_NAME = "gdlab.problem_name"
COMMAND = "gdlab.command"
CONFIG_FILES = "gdlab.config_files"
RUN_NAME, USER, DESCRIPTION = "mlflow.runName", "mlflow.user", "mlflow.note.content"
SOURCE, SOURCE_TYPE, COMMIT = "mlflow.source.name", "mlflow.source.type", "mlflow.source.git.commit"
FIGURE = "gdlab.figure"
# How it ended
OUTCOME = "gdlab.outcome"
CAUSE = "gdlab.cause"
DIAGNOSIS = "gdlab.diagnosis"
FIX_UNTRIED = "gdlab.fix_untried"
NOISY = "gdlab.noisy"
STOPS_EARLY = "gdlab.stops_early"
ABRIDGED = "gdlab.abridged"
# What has become of it since
CURRENT = "gdlab.current"
TRIAL = "gdlab.trial"
CONFIRMED = "gdlab.confirmed"
# Where it stands on the leaderboard
ROW = "gdlab.row"
RANK = "gdlab.rank"
BOARD = "gdlab.board"
RESULT = "gdlab.result"
GIVEN_NAME = "gdlab.name"
COLOR = "mlflow.runColor"

# An experiment's tags
LAST_USED = "gdlab.used"
ARTIFACT_ROOT = "gdlab.artifact_root"
QUESTION = "gdlab.question"
KIND = "mlflow.experimentKind"
SHARED_VIEW = "mlflow.sharedViewState.{}"

# Metrics, by the name that gdlab's code uses for each
METRICS = {
    "alpha": "config/alpha",
    "batch_size": "config/batch_size",
    "epochs": "convergence/epochs",
    "updates": "convergence/updates",
    "seconds": "convergence/seconds",
    "cost": "final/cost",
    "gap": "final/gap",
    "gradient_norm": "final/gradient_norm",
    "val_cost": "final/val_cost",
    "theta_error": "final/theta_error",
    "epochs_run": "final/epochs",
    "updates_run": "final/updates",
    "seconds_run": "final/seconds",
    "update_seconds": "final/update_seconds",
}
CURVES = {name: f"curve/{name}" for name in ("cost", "gap", "gradient_norm", "val_cost")}
SCORE = "score/"
EPOCH = "epoch"
THETA = "theta/"
MEDIANS = {name: f"median/{name}" for name in ("epochs", "val_cost", "gap")}
FOLDS_MEAN, FOLDS_ERROR = "folds/val_cost", "folds/val_cost_se"


def is_mlflow_key(key: str) -> bool:
    """Whether every store takes it as the key of a param or tag. MLflow also reads a key as a path."""
    return len(key) <= 250 and all(re.fullmatch(r"(?!\.\.|\.$)[\w. -]+", part) for part in key.split("/"))
