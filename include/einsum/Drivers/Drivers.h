// The command-line programs, as functions that the Python package can call too.
// Each returns the exit status, and may be called once in a process.

#ifndef EINSUM_DRIVERS_DRIVERS_H
#define EINSUM_DRIVERS_DRIVERS_H

namespace einsum {

/// Compiles contractions, runs them, and checks, times or counts them. Link
/// EinsumRun.
int einsumRunMain(int argc, char **argv);

/// Searches for a contraction order. Link EinsumOrderMain.
int einsumOrderMain(int argc, char **argv);

} // namespace einsum

#endif // EINSUM_DRIVERS_DRIVERS_H
