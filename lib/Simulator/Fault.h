//===- Fault.h - Errors of the simulated driver and kernels -----*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_FAULT_H
#define EINSUM_LIB_SIMULATOR_FAULT_H

#include <string>

namespace einsum::sim {

/// The values of CUresult that the simulator returns.
enum Status : int { // NOLINT(performance-enum-size): the driver's ABI
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  FileNotFound = 301,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchTimeout = 702,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
  CaptureIsolation = 905,
  CaptureImplicit = 906,
  InvalidClusterSize = 912,
  Unknown = 999,
};

/// Thrown inside the library, and turned into a CUresult at its boundary.
struct Fault {
  Status status;
  std::string text;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char *pattern, ...);

[[noreturn, gnu::format(printf, 2, 3)]] void fail(Status status,
                                                  const char *pattern, ...);

/// Writes a line to standard error, unless printing is off.
void printDiagnostic(const char *severity, const std::string &text);
void setPrinting(bool enabled);

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_FAULT_H
