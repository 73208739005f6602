"""Starts from a table, as people and their spreadsheets save one."""
