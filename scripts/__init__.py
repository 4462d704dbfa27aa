"""The checks and figures behind the docs."""
