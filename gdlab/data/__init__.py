"""From a file, a function or arrays to the design matrix X and the target y.

    source → Table (cells as stored) → columns (numbers, labels, dates) → Design (rows, Encoding) → Dataset

Importing this package costs NumPy alone: table libraries are loaded when a file or text needs them.
"""

from gdlab.data.arrays import from_arrays
from gdlab.data.config import DatasetConfig
from gdlab.data.dataset import Dataset
from gdlab.data.design.encoding import Encoding
from gdlab.data.design.prediction import encode_file
from gdlab.data.loader import DatasetLoader

__all__ = ["Dataset", "DatasetConfig", "DatasetLoader", "Encoding", "encode_file", "from_arrays"]
