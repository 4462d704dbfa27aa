"""`fer-zoo predict --report`: a page about one run that opens offline."""
