"""Runs an analysis over many starts: tiles, workers, and the one call into the engine."""
