"""The scene pipeline for one frame at a time."""
