"""Studies: one call described as data, read from a file or from a command's arguments."""
