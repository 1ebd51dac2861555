"""The Python part of the generator: where things are, how cases are printed, and how files are verified."""
