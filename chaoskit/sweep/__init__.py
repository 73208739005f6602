"""Starts in, a Dataset out: chunks, workers, progress and storage."""
