"""From a file, a function or arrays to the design matrix X and the target y.

    source → Table (cells as stored) → columns (numbers, labels, dates) → Plan (rows, Encoding) → Dataset

Importing this package costs NumPy alone: table libraries are loaded when a file or text needs them.
"""

from gdlab.data.arrays import from_arrays
from gdlab.data.config import DatasetConfig
from gdlab.data.dataset import Dataset
from gdlab.data.encoding import Encoding
from gdlab.data.loader import Loader
from gdlab.data.prediction import encode_file

__all__ = ["Dataset", "DatasetConfig", "Encoding", "Loader", "encode_file", "from_arrays"]
