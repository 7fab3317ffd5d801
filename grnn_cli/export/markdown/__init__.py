"""Export as equations and parameter tables in Markdown."""
