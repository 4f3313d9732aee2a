// What Python has dropped and a GPU may still use. Python drops objects at any
// time, even during a capture, when waiting for the GPU is an error. All of
// these need the GIL.

#ifndef EINSUM_PYTHON_RELEASES_H
#define EINSUM_PYTHON_RELEASES_H

#include "Devices.h"

namespace einsum::python {

/// Keeps objects alive until the work now on `stream` is done. It waits for the
/// stream's oldest such work if much is held already.
void holdUntilDone(const runtime::Device &device, StreamHandle stream,
                   std::vector<nb::object> objects);

/// Drops the held objects whose work is done.
void releaseFinished();

/// Puts off a destructor that waits for a GPU. It runs without the GIL.
void retire(std::shared_ptr<void> resource);

/// Runs those destructors. No capture may be in progress.
void releaseRetired();

/// Waits for all that is held or retired, and drops it.
void releaseAll();

} // namespace einsum::python

#endif // EINSUM_PYTHON_RELEASES_H
