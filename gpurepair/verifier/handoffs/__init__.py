"""The proof for flags, counters and locks, which order other accesses by release and acquire."""
