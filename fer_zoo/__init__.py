"""The command line, batch prediction and publishing."""
