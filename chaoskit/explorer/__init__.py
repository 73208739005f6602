"""A live map of starts, beside the motion of the one that is clicked."""
