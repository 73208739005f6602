"""One question a file. Each takes a system, starts and a time, and gives a Dataset."""
