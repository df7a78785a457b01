"""A report in words and tables, for the terminal, Markdown, LaTeX and notebooks."""
