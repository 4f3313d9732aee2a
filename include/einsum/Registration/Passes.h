// The passes by name, and einsum-opt. Link EinsumRegistration.

#ifndef EINSUM_REGISTRATION_PASSES_H
#define EINSUM_REGISTRATION_PASSES_H

namespace einsum {

/// Makes the passes and pipelines available to textual pipelines and to the
/// command line. It may be called more than once.
void registerPasses();

/// Runs einsum-opt and returns its exit status. It parses LLVM's global
/// options, so a process can call it once.
int optMain(int argc, char **argv);

} // namespace einsum

#endif // EINSUM_REGISTRATION_PASSES_H
