"""From an input to a folder of results: the work behind `fastbg run`."""
