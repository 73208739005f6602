"""A map of starts beside the motion of the one that is clicked, as a web page.

`web/` is the page. It talks to a `Session` through `server` or `widget`, or reads what `stored`
put into its file.
"""
