"""What a notebook shows: a result's table and figure, and a stored experiment as data frames."""
