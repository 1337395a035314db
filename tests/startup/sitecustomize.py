"""Python runs this in each process that a test starts. Collecting less often saves a third of an import."""

import gc

gc.set_threshold(200_000)
