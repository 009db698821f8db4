"""The only importers of z3 and pysat."""
