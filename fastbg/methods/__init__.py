"""One module for each method: its objective and its defaults."""
