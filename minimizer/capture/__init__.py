"""Turns what a script handed to TVM into a case that fails as the script did."""
