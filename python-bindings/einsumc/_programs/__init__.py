"""Compiles programs, caches them and runs them."""
