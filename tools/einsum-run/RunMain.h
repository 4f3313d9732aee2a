// einsum-run, for its own program and for the Python package.

#ifndef EINSUM_TOOLS_RUN_RUNMAIN_H
#define EINSUM_TOOLS_RUN_RUNMAIN_H

namespace einsum {

/// Returns the exit status, and may be called once in a process.
int einsumRunMain(int argc, char **argv);

} // namespace einsum

#endif // EINSUM_TOOLS_RUN_RUNMAIN_H
