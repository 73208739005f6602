"""Tables as people and their spreadsheets save them: `table` reads one, and `read` makes starts."""
