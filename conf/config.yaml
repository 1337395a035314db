defaults:
  - _self_
  - dataset: portland
  - objective: least_squares
  - optimizer: gd
  - schedule: constant
  - experiment: null

dataset:
  target: null       # the last column
  positive: null     # the class that counts as 1; of two, the last in sorted order
  features: null     # all the others
  exclude: []
  na_values: []      # beyond the usual: empty, NA, ? and the like
  missing: drop      # or median
  normalize: true
  ddof: 0            # 1 normalises by the sample standard deviation, as Octave does
  sparse: auto       # for SciPy input, and where a dense matrix would be refused; or true or false
  intercept: true
  degree: 1          # adds each numeric column's powers
  validation: 0      # the share of rows held out
  folds: 0           # or k, to hold out each of k folds in turn
  fold: null         # every one; or only this one, counted from 1
  seed: 0            # draws the held-out rows, and synthetic data

schedule:
  warmup: 0          # epochs over which α rises from zero

batch_size: full     # or a count
alpha: auto          # or a number
alpha_scale: 1       # multiplies α, so that one grid suits every optimizer
epochs: auto         # the most that a run may take
tol: 1.0e-6          # the gap to reach and stay within; 0 runs every epoch
patience: 5          # for at least this many checks
checks_per_epoch: 1
seed: 0              # draws the order of rows, and init=random
shuffle: true        # in each epoch; or once, replacement or false
init: zeros          # or random, or a list
l2: 0                # the ridge penalty
average: false       # report the average of the run's tail
engine: auto         # or numpy: uncompiled, and slower

reuse: true          # take finished runs from the experiment
plots: true          # log a figure of a single run

tracking:
  experiment: null   # MLFLOW_EXPERIMENT_NAME, else the name of the experiment file or of the dataset
  uri: null          # MLFLOW_TRACKING_URI, else outputs/mlflow.db
  tags: {}           # your own MLflow tags, as in tracking.tags.purpose=talk

parallel:
  n_jobs: -1         # all cores, once the work is worth starting them
  backend: loky      # or dask
  address: null      # of a Dask scheduler

tune:
  trials: 100
  seeds: 3           # for each setting that a seed affects
