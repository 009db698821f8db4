"""Edits for defects that no barrier cures: a tail guard, a wider index, cleared shared memory, an atomic."""
