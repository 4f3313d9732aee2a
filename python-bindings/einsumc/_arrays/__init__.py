"""Describes arrays and types, and reads any library's arrays."""
