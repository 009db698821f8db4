"""The library: options from keywords, the chain of stages, the result, and the files that it can write."""
