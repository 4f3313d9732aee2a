"""Traces functions of arrays into MLIR, for `jit`."""
