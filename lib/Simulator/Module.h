//===- Module.h - A loaded PTX module ---------------------------*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_MODULE_H
#define EINSUM_LIB_SIMULATOR_MODULE_H

#include "Chip.h"
#include "Program.h"

#include <map>
#include <memory>

namespace einsum::sim {

class DeviceMemory;

/// Owns its source, which its instructions quote, and its variables' memory.
struct Module {
  struct Variable {
    uint64_t address, size;
  };

  Module(std::string source, DeviceMemory &memory)
      : source(std::move(source)), memory(memory) {}
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module();

  const std::string source;
  DeviceMemory &memory;
  std::vector<std::unique_ptr<Kernel>> kernels;
  std::map<std::string_view, Variable> variables;
};

/// Decodes every kernel of `source` for `chip`, or throws a fault.
std::unique_ptr<Module> loadModule(std::string source, const Chip &chip,
                                   DeviceMemory &memory);

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_MODULE_H
