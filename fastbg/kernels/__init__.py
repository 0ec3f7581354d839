"""Compiled loops. They take arrays and scalars, and import nothing else from fastbg."""
