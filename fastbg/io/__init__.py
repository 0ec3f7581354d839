"""Readers and writers. Each outside library loads when the first file needs it."""
