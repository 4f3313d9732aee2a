#include "einsum/Check/WholeRun.h"

#include "einsum/Check/Profile.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"

#include <cmath>
#include <cstring>

namespace einsum::check {

using runtime::DeviceAddress;
using runtime::DeviceBuffer;

constexpr size_t maxCopies = 256, batches = 9;
/// Long enough that the events' own cost does not count.
constexpr double batchSeconds = 2e-3;

static size_t roundUp(size_t bytes) { return (bytes + 255) / 256 * 256; }

/// Gives each open stride the least value at which no elements overlap.
static void packStrides(const plan::Tensor &tensor,
                        std::vector<std::optional<int64_t>> &symbols) {
  std::vector<int64_t> values;
  for (std::optional<int64_t> symbol : symbols)
    values.push_back(symbol.value_or(0));
  for (size_t axis = tensor.strides.size(); axis-- > 0;) {
    std::optional<unsigned> symbol = tensor.strides[axis].asSymbol();
    if (!symbol || symbols[*symbol])
      continue;
    std::optional<View> view = View::of(tensor, {values});
    values[*symbol] =
        view ? std::max<int64_t>(view->end() - view->begin(), 1) : 1;
    symbols[*symbol] = values[*symbol];
  }
}

Result<Arguments>
Arguments::create(const plan::Signature &signature,
                  std::vector<std::optional<int64_t>> symbols) {
  symbols.resize(signature.symbols.size());
  for (auto [symbol, value] : llvm::zip(signature.symbols, symbols)) {
    if (!value)
      value = symbol.typical;
    if (symbol.kind == plan::Symbol::Kind::Extent && value.value_or(-1) < 0)
      return refuse("the run-time extent " + symbol.name +
                    (value ? " is negative" : " has no typical value"));
  }
  for (const plan::Tensor &tensor : signature.tensors)
    packStrides(tensor, symbols);

  Arguments arguments;
  for (std::optional<int64_t> symbol : symbols)
    arguments.symbols.push_back(symbol.value_or(1));
  arguments.misalignments.resize(signature.tensors.size());
  for (const plan::Tensor &tensor : signature.tensors) {
    std::optional<View> view = View::of(tensor, {arguments.symbols});
    if (!view)
      return refuse("the size of " + tensor.name + " overflows");
    arguments.views.push_back(std::move(*view));
  }
  for (const plan::Scalar &scalar : signature.scalars)
    arguments.scalars.push_back(
        defaultScalar(arguments.scalars.size(), scalar.type));
  return arguments;
}

Status Arguments::makeTensors(const plan::Signature &signature, uint64_t seed,
                              double density) {
  for (auto [tensor, view] : llvm::zip(signature.tensors, views)) {
    Result<Array> array = Array::create(tensor.type, view);
    EINSUM_TRY(array.status());
    if (tensor.role != plan::Role::Output)
      array->randomize(mixBits(seed, tensors.size()), density);
    tensors.push_back(std::move(*array));
  }
  return {};
}

Status WholeRun::upload(bool forTiming) {
  const plan::Signature &signature = executable.function().signature;
  // The simulator faults where a kernel uses memory that nothing wrote, which
  // is a stronger check than poison.
  bool poison = !Simulator::isSimulator(device.driver()) || forTiming;
  size_t total = 1;
  for (const Array &array : arguments.tensors)
    total += array.bytes().size();
  size_t cache = device.properties().l2Bytes;
  addresses.resize(forTiming ? std::min(3 * cache / total + 1, maxCopies) : 1);

  for (auto [tensor, array, misalignment] : llvm::zip(
           signature.tensors, arguments.tensors, arguments.misalignments)) {
    std::span<std::byte> bytes = array.bytes();
    size_t lead = roundUp(array.origin()) - array.origin() +
                  misalignment * plan::elementSize(array.type());
    size_t pitch = roundUp(lead + bytes.size());
    Result<DeviceBuffer> buffer = DeviceBuffer::allocate(
        device, (addresses.size() - 1) * pitch + lead + bytes.size());
    EINSUM_TRY(buffer.status());
    DeviceAddress first = buffer->address() + lead;
    buffers.push_back(std::move(*buffer));
    for (size_t copy = 0; copy < addresses.size(); ++copy) {
      DeviceAddress start = first + copy * pitch;
      addresses[copy].push_back(start + array.origin());
      if (bytes.empty())
        continue;
      if (copy > 0)
        EINSUM_TRY(device.copy(start, first, bytes.size()));
      else if (tensor.role != plan::Role::Output)
        EINSUM_TRY(device.copyToDevice(start, bytes.data(), bytes.size()));
      else if (poison)
        EINSUM_TRY(device.fill(start, 0xFF, bytes.size()));
    }
  }

  Result<size_t> workspaceBytes = executable.workspaceBytes(arguments.symbols);
  EINSUM_TRY(workspaceBytes.status());
  Result<DeviceBuffer> scratch =
      DeviceBuffer::allocate(device, *workspaceBytes);
  EINSUM_TRY(scratch.status());
  workspace = std::move(*scratch);
  if (poison && workspace.size() > 0)
    EINSUM_TRY(device.fill(workspace.address(), 0xFF, workspace.size()));

  scalarStorage.resize(arguments.scalars.size());
  for (auto [scalar, value, storage] :
       llvm::zip(signature.scalars, arguments.scalars, scalarStorage)) {
    storeNumber(value, scalar.type, reinterpret_cast<std::byte *>(&storage));
    scalarAddresses.push_back(&storage);
  }
  return {};
}

runtime::Call WholeRun::callOn(size_t copy) const {
  return {addresses[copy % addresses.size()], scalarAddresses,
          arguments.symbols, workspace.address(), workspace.size()};
}

Result<size_t> WholeRun::chooseVariant() const {
  return executable.chooseVariant(device, callOn(0));
}

Result<std::vector<Array>> WholeRun::execute() const {
  EINSUM_TRY(executable.launch(device, callOn(0)));
  EINSUM_TRY(device.synchronize());
  std::vector<Array> outputs;
  for (auto [tensor, view, address] :
       llvm::zip(executable.function().signature.tensors, arguments.views,
                 addresses[0])) {
    if (tensor.role == plan::Role::Input)
      continue;
    Result<Array> array = Array::create(tensor.type, view);
    EINSUM_TRY(array.status());
    std::span<std::byte> bytes = array->bytes();
    if (!bytes.empty())
      EINSUM_TRY(device.copyToHost(bytes.data(), address - array->origin(),
                                   bytes.size()));
    outputs.push_back(std::move(*array));
  }
  return outputs;
}

Result<double> WholeRun::timeBatch(size_t firstCopy, size_t calls,
                                   runtime::Event start,
                                   runtime::Event end) const {
  // With one call ahead of the first event, the device is not idle at it.
  EINSUM_TRY(executable.launch(device, callOn(firstCopy)));
  EINSUM_TRY(device.record(start));
  for (size_t call = 1; call <= calls; ++call)
    EINSUM_TRY(executable.launch(device, callOn(firstCopy + call)));
  EINSUM_TRY(device.record(end));
  Result<double> seconds = device.secondsBetween(start, end);
  EINSUM_TRY(seconds.status());
  return *seconds / static_cast<double>(calls);
}

Result<Timing> WholeRun::time() const {
  Result<runtime::Event> start = device.createEvent();
  Result<runtime::Event> end = device.createEvent();
  llvm::scope_exit destroy([&] {
    for (const auto *event : {&start, &end})
      if (event->ok())
        static_cast<void>(device.destroyEvent(**event));
  });
  EINSUM_TRY(start.status());
  EINSUM_TRY(end.status());

  Result<double> estimate = timeBatch(0, 1, *start, *end);
  EINSUM_TRY(estimate.status());
  size_t calls = 1;
  if (!Simulator::isSimulator(device.driver()))
    calls = static_cast<size_t>(
        std::ceil(batchSeconds / std::max(*estimate, 4e-6)));
  // The first batch warms up, and is dropped.
  std::vector<double> times;
  for (size_t batch = 0; batch <= batches; ++batch) {
    Result<double> seconds =
        timeBatch(batch * (calls + 1), calls, *start, *end);
    EINSUM_TRY(seconds.status());
    if (batch > 0)
      times.push_back(*seconds);
  }
  EINSUM_TRY(device.synchronize());
  std::ranges::sort(times);
  return Timing{times[batches / 2], times.front(), times.back()};
}

} // namespace einsum::check
