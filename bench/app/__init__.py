"""`make bench-app`: a shop under cache-aside readers, and how stale each way of invalidating leaves it."""
