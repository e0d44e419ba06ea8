"""Random programs that compare tuned code with -O0 and with an independent oracle."""
