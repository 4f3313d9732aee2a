"""Checks and times all of einsumc on one machine, and gives PASS or FAIL."""
