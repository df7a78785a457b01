"""`evaluator view`: a local server that shows run folders, finished or live, and only reads them.

Its pages are those of the HTML report, with the server as their source of rows.
"""
