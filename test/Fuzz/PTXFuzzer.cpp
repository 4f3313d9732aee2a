// A PTX module, loaded for the chip that it names.

#include "Harness.h"

#include "Fault.h"
#include "Memory.h"
#include "Module.h"

using namespace einsum::sim;

static const Chip &findChip(std::string_view ptx) {
  for (const Chip &chip : chips)
    if (ptx.find(chip.name) != ptx.npos)
      return chip;
  return chips[0];
}

/// The machine trusts these numbers, and indexes with them unchecked.
static void checkKernel(const Kernel &kernel) {
  require(kernel.code.back().flow == Flow::Exit);
  for (const Inst &inst : kernel.code) {
    require(inst.flow != Flow::Branch || inst.target < kernel.code.size());
    require(inst.guard == noSlot || inst.guard < kernel.slotCount);
    for (Slot slot : inst.reads)
      require(slot < kernel.slotCount);
    for (Slot slot : inst.writes)
      require(slot < kernel.slotCount);
  }
}

static void fuzz(std::string_view input) {
  DeviceMemory memory;
  try {
    std::unique_ptr<Module> module =
        loadModule(std::string(input), findChip(input), memory);
    for (const auto &kernel : module->kernels)
      checkKernel(*kernel);
  } catch (const Fault &fault) {
    require(fault.text.starts_with("PTX line "));
  }
}
