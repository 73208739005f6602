"""Studies on chaoskit's public API, one question a file. `python -m studies` runs them.

A study's docstring is its question. Its `run(report)` writes figures and prose to the report, and
returns the numbers behind its finding.
"""
