"""`fer-zoo predict` over any number of files: in this process or on Ray, to the screen or to a file."""
