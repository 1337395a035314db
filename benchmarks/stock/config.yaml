defaults:
  - override hydra/launcher: joblib # It uses every core.
  - _self_

csv: ??? # A header, then rows that end with the target
tracking_uri: ???
alpha: 0.01
batch_size: 32
epochs: 200
seed: 0
