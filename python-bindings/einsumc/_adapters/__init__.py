"""Connects other packages. Each adapter is loaded when it is first needed."""
