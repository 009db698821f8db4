"""Terms over unbounded integers, simplified as they are built."""
