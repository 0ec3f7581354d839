"""What every layer shares: type names, checks of input, threads and compilation."""
