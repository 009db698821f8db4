"""Writes barriers into source text, and reshapes the code around them. It knows syntax alone, and proves nothing."""
