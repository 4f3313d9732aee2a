#include "Machine.h"

#include "einsum/Compiler/Spelling.h"
#include "einsum/Schedule/Target.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <dlfcn.h>

namespace einsum::run {

using llvm::StringRef;

/// In a build folder, an installed prefix, or beside the program or the Python
/// module that holds this code.
static std::string findSimulator(const char *argv0) {
  static int anchor;
  std::string program = llvm::sys::fs::getMainExecutable(argv0, &anchor);
  if (Dl_info module;
      dladdr(&anchor, &module) && StringRef(module.dli_fname).ends_with(".so"))
    program = module.dli_fname;
  StringRef folder = llvm::sys::path::parent_path(program);
  for (StringRef place : {"/../lib", "/../" EINSUM_LIBDIR, ""}) {
    std::string path = (folder + place + "/libeinsum_sim.so").str();
    if (llvm::sys::fs::exists(path))
      return path;
  }
  return "libeinsum_sim.so";
}

Status Machine::openGpu(int ordinal) {
  Result<runtime::Driver *> driver = runtime::Driver::open();
  EINSUM_TRY(driver.status());
  Result<runtime::Device *> opened = runtime::Device::open(**driver, ordinal);
  EINSUM_TRY(opened.status());
  const runtime::DeviceProperties &properties = (*opened)->properties();
  bestTarget.clear();
  for (const Target &target : allTargets()) {
    if (target.runsOn(properties.architecture) &&
        target.sharedBytesPerBlock <= properties.sharedBytesPerBlock)
      bestTarget = runnable.emplace_back(target.name);
  }
  if (bestTarget.empty())
    return plan::makeError(EINSUM_ERROR_UNSUPPORTED_DEVICE,
                           "no target runs on %s, which is sm_%d",
                           properties.name.c_str(), properties.architecture);
  device = *opened;
  return {};
}

Result<Machine> Machine::open(const std::string &request, const char *argv0) {
  std::string lower = StringRef(request).trim().lower();
  auto [kind, detail] = StringRef(lower).split(':');
  Machine machine;
  int ordinal = 0;
  if (kind == "gpu" && (detail.empty() || !detail.getAsInteger(10, ordinal))) {
    machine.simulatorPath = findSimulator(argv0);
    EINSUM_TRY(machine.openGpu(ordinal));
    return machine;
  }
  if (kind != "sim" && !lower.empty())
    return refuse("--device must be gpu, gpu:N, sim or sim:TARGET, not '" +
                  request + "'");

  Status noGpu;
  if (lower.empty())
    noGpu = machine.openGpu(0);
  machine.simulatorPath = findSimulator(argv0);
  if (machine.isReal())
    return machine;
  if (machine.device)
    machine.simulatorPath = machine.device->driver().path();
  if (lower.empty())
    llvm::errs() << "note: running on the simulator, as "
                 << (noGpu.ok() ? "EINSUM_CUDA_DRIVER names it"
                                : "there is no GPU: " + noGpu.message())
                 << '\n';
  machine.noGpuReason = noGpu.message();
  machine.device = nullptr;
  machine.runnable.clear();

  const char *variable = std::getenv("EINSUM_SIM_TARGET");
  if (detail.empty() && variable)
    detail = variable;
  machine.bestTarget = defaultTarget().name;
  if (detail.empty())
    return machine;
  auto chips = parseTargets(detail);
  EINSUM_TRY(chips.status());
  machine.bestTarget = machine.chip = chips->front();
  return machine;
}

std::string Machine::name() const {
  return isReal() ? device->properties().name : "simulator";
}

Result<Simulator> Machine::simulatorFor(const std::string &target) const {
  Result<runtime::Driver *> driver = runtime::Driver::open(simulatorPath);
  EINSUM_TRY(driver.status());
  return Simulator::open(**driver, chip.empty() ? target : chip);
}

} // namespace einsum::run
