#include "Launcher.h"

#include <algorithm>
#include <bit>
#include <cinttypes>

using namespace einsum;
using namespace einsum::runtime;
using plan::makeError;
using plan::poison;
using Kind = plan::Argument::Kind;

static_assert(std::endian::native == std::endian::little,
              "a 32-bit argument is passed as the start of a 64-bit one");
static_assert(sizeof(cuda::TensorMap) == plan::TensorMap::encodedBytes);

Launcher::Launcher(const plan::Function &function, const plan::Variant &variant)
    : function(function), variant(variant) {
  auto addAll = [&](const std::vector<plan::Expr> &list) {
    std::vector<Slot> slots(list.size());
    for (size_t i = 0; i < list.size(); ++i)
      slots[i] = program.add(list[i]);
    return slots;
  };
  guards = addAll(variant.guards);
  guardSlots = program.size();

  for (const plan::Launch &launch : variant.launches) {
    LaunchSlots &slots = launches.emplace_back();
    for (size_t axis = 0; axis < 3; ++axis)
      slots.grid[axis] = program.add(launch.grid[axis]);
    for (const plan::Argument &argument : launch.arguments)
      slots.arguments.push_back(program.add(argument.kind == Kind::Pointer
                                                ? argument.address.offset
                                                : argument.value));
    for (const plan::TensorMap &map : launch.tensorMaps)
      slots.maps.push_back({program.add(map.address.offset),
                            addAll(map.extents), addAll(map.strides),
                            addAll(map.box), addAll(map.elementStrides)});
    slots.firstMap = mapCount;
    mapCount += launch.tensorMaps.size();
    mostArguments = std::max(mostArguments, launch.arguments.size());
  }
}

std::optional<size_t> Launcher::findFailedGuard(const Call &call,
                                                int multiprocessors) const {
  size_t index = 0;
  for (const plan::AlignmentGuard &guard : variant.alignmentGuards) {
    if (call.tensors[guard.tensor] & (guard.bytes - 1))
      return index;
    ++index;
  }
  int64_t *values = threadScratch<int64_t>(guardSlots);
  program.evaluate(
      {call.symbols, multiprocessors, call.firstSlice(), call.firstSlice()},
      values, guardSlots);
  for (Slot guard : guards) {
    if (values[guard] == 0 || values[guard] == poison)
      return index;
    ++index;
  }
  return std::nullopt;
}

bool Launcher::guardsHold(const Call &call, int multiprocessors) const {
  return !findFailedGuard(call, multiprocessors);
}

std::string Launcher::describeFailedGuard(const Call &call,
                                          int multiprocessors) const {
  std::optional<size_t> index = findFailedGuard(call, multiprocessors);
  if (!index)
    return {};
  if (*index < variant.alignmentGuards.size()) {
    const plan::AlignmentGuard &guard = variant.alignmentGuards[*index];
    return "'" + function.signature.tensors[guard.tensor].name +
           "' aligned to " + std::to_string(guard.bytes) + " bytes";
  }
  std::vector<std::string> names;
  names.reserve(function.signature.symbols.size());
  for (const plan::Symbol &symbol : function.signature.symbols)
    names.push_back(symbol.name);
  return variant.guards[*index - variant.alignmentGuards.size()].str(names);
}

/// The launches of one call. `stage` does all that can fail before `submit`
/// queues anything.
class Launcher::Run {
public:
  Run(const Launcher &launcher, const Invocation &invocation)
      : launcher(launcher), invocation(invocation), call(invocation.call),
        values(threadScratch<int64_t>(launcher.program.size() +
                                      launcher.mostArguments)),
        addresses(values + launcher.program.size()),
        parameters(threadScratch<const void *>(launcher.mostArguments)),
        maps(threadScratch<cuda::TensorMap>(launcher.mapCount)) {}

  /// Computes and checks the launches [begin, end) for a slice.
  Status stage(size_t begin, size_t end, int64_t slice) {
    launcher.program.evaluate(
        {call.symbols, invocation.multiprocessors, slice, call.firstSlice()},
        values, launcher.program.size());
    return forEach(begin, end, [&](size_t index) { return stageOne(index); });
  }

  /// Queues launches that the latest `stage` covered.
  Status submit(size_t begin, size_t end) {
    return forEach(begin, end, [&](size_t index) { return submitOne(index); });
  }

private:
  template <typename Action>
  Status forEach(size_t begin, size_t end, Action action) const {
    for (size_t index = begin; index < end; ++index) {
      const auto &grid = launcher.launches[index].grid;
      if (!values[grid[0]] || !values[grid[1]] || !values[grid[2]])
        continue;
      if (Status status = action(index); !status.ok())
        return makeError(status.code(), "kernel '%s': %s",
                         launcher.variant.launches[index].kernel.c_str(),
                         status.message().c_str());
    }
    return {};
  }

  DeviceAddress resolve(const plan::Address &address, Slot offset) const {
    return (address.tensor ? call.tensors[*address.tensor] : call.workspace) +
           values[offset];
  }

  Status stageOne(size_t index);
  Status encode(const plan::TensorMap &map, const MapSlots &slots,
                cuda::TensorMap &encoded) const;
  Status submitOne(size_t index);

  const Launcher &launcher;
  const Invocation &invocation;
  const Call &call;
  int64_t *values, *addresses;
  const void **parameters;
  cuda::TensorMap *maps;
};

Status Launcher::Run::stageOne(size_t index) {
  const plan::Launch &launch = launcher.variant.launches[index];
  const LaunchSlots &slots = launcher.launches[index];
  for (size_t axis = 0; axis < 3; ++axis) {
    int64_t blocks = values[slots.grid[axis]];
    int limit = axis == 0 ? INT32_MAX : UINT16_MAX;
    if (blocks < 0 || blocks > limit)
      return makeError(EINSUM_ERROR_OVERFLOW,
                       "its grid overflows the limit of %d blocks along %c",
                       limit, "xyz"[axis]);
  }
  for (size_t i = 0; i < slots.arguments.size(); ++i) {
    int64_t value = values[slots.arguments[i]];
    bool narrow = launch.arguments[i].kind == Kind::I32;
    if (value == poison ||
        (narrow && (value < INT32_MIN || value > int64_t(UINT32_MAX))))
      return makeError(EINSUM_ERROR_OVERFLOW, "argument %zu overflows %d bits",
                       i, narrow ? 32 : 64);
  }
  for (size_t i = 0; i < slots.maps.size(); ++i)
    EINSUM_TRY(
        encode(launch.tensorMaps[i], slots.maps[i], maps[slots.firstMap + i]));
  return {};
}

Status Launcher::Run::encode(const plan::TensorMap &map, const MapSlots &slots,
                             cuda::TensorMap &encoded) const {
  constexpr unsigned rank = plan::TensorMap::maxRank;
  uint64_t extents[rank] = {}, strides[rank] = {};
  uint32_t box[rank] = {}, elementStrides[rank] = {1, 1, 1, 1, 1};
  bool fits = values[slots.offset] != poison;
  auto gather = [&]<typename T>(const std::vector<Slot> &from, T *to) {
    for (Slot slot : from) {
      *to = T(values[slot]);
      fits &= values[slot] >= 0 && int64_t(*to++) == values[slot];
    }
  };
  gather(slots.extents, extents);
  gather(slots.strides, strides);
  gather(slots.box, box);
  gather(slots.elementStrides, elementStrides);
  if (!fits)
    return makeError(EINSUM_ERROR_OVERFLOW, "a tensor map overflows");
  return EINSUM_CUDA(invocation.driver, cuTensorMapEncodeTiled, &encoded,
                     map.dataType, uint32_t(map.extents.size()),
                     std::bit_cast<void *>(resolve(map.address, slots.offset)),
                     extents, strides, box, elementStrides, map.interleave,
                     map.swizzle, map.l2Promotion, map.outOfBoundsFill);
}

Status Launcher::Run::submitOne(size_t index) {
  const plan::Launch &launch = launcher.variant.launches[index];
  const LaunchSlots &slots = launcher.launches[index];
  for (size_t i = 0; i < slots.arguments.size(); ++i) {
    const plan::Argument &argument = launch.arguments[i];
    switch (argument.kind) {
    case Kind::Pointer:
      addresses[i] = int64_t(resolve(argument.address, slots.arguments[i]));
      parameters[i] = &addresses[i];
      break;
    case Kind::I32:
    case Kind::I64:
      parameters[i] = &values[slots.arguments[i]];
      break;
    case Kind::Scalar: {
      const auto &scalar = launcher.function.signature.scalars[argument.index];
      parameters[i] = static_cast<const char *>(call.scalars[argument.index]) +
                      argument.part * plan::elementSize(scalar.type) / 2;
      break;
    }
    case Kind::TensorMap:
      parameters[i] = &maps[slots.firstMap + argument.index];
      break;
    }
  }

  // The driver only reads the parameters, and copies them before it returns.
  auto *list = const_cast<void **>(parameters);
  cuda::Kernel kernel = invocation.kernels[index];
  auto grid = [&](size_t axis) { return unsigned(values[slots.grid[axis]]); };
  const auto &block = launch.block, &cluster = launch.cluster;
  if (cluster[0] * cluster[1] * cluster[2] == 1)
    return EINSUM_CUDA(invocation.driver, cuLaunchKernel, kernel, grid(0),
                       grid(1), grid(2), block[0], block[1], block[2],
                       launch.sharedBytes, invocation.stream, list, nullptr);

  cuda::LaunchAttribute attribute = {cuda::launchClusterDimension,
                                     {cluster[0], cluster[1], cluster[2]}};
  cuda::LaunchConfig config = {{grid(0), grid(1), grid(2)},
                               {block[0], block[1], block[2]},
                               launch.sharedBytes,
                               invocation.stream,
                               &attribute,
                               1};
  return EINSUM_CUDA(invocation.driver, cuLaunchKernelEx, &config, kernel, list,
                     nullptr);
}

Status Launcher::launchAll(const Invocation &invocation) const {
  Run run(*this, invocation);
  int64_t first = invocation.call.firstSlice();
  int64_t end = invocation.call.slices ? invocation.call.slices->end
                                       : function.sliceCount;
  size_t loopBegin = variant.loopBegin, loopEnd = variant.loopEnd;
  if (loopBegin == loopEnd || end - first == 1) {
    EINSUM_TRY(run.stage(0, launches.size(), first));
    return run.submit(0, launches.size());
  }

  // Offsets grow with the slice, so the last one is the first to overflow.
  EINSUM_TRY(run.stage(loopBegin, loopEnd, end - 1));
  EINSUM_TRY(run.stage(0, launches.size(), first));
  EINSUM_TRY(run.submit(0, loopEnd));
  for (int64_t slice = first + 1; slice < end; ++slice) {
    EINSUM_TRY(run.stage(loopBegin, loopEnd, slice));
    EINSUM_TRY(run.submit(loopBegin, loopEnd));
  }
  EINSUM_TRY(run.stage(loopEnd, launches.size(), first));
  return run.submit(loopEnd, launches.size());
}

Status Launcher::launchOne(const Invocation &invocation, size_t launch) const {
  Run run(*this, invocation);
  EINSUM_TRY(run.stage(launch, launch + 1, invocation.call.firstSlice()));
  return run.submit(launch, launch + 1);
}
