"""Judging masks: scoring files against the truth, and timing methods side by side."""
