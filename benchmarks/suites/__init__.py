"""What asv tracks from commit to commit. Lower is better in every figure."""
