#include "einsum/Check/WholeRun.h"

#include "einsum/Check/Profile.h"
#include "einsum/Check/Roundoff.h"
#include "einsum/Runtime/Graph.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"

#include <cmath>
#include <cstring>

namespace einsum::check {

using runtime::DeviceAddress;
using runtime::DeviceBuffer;

constexpr size_t maxCopies = 256, batches = 9, fewBatches = 3;
/// Calls longer than this vary little, and are timed in few batches.
constexpr double longCallSeconds = 20e-3;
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
    arguments.types.push_back(tensor.type);
  }
  for (const plan::Scalar &scalar : signature.scalars)
    arguments.scalars.push_back(
        defaultScalar(arguments.scalars.size(), scalar.type));
  return arguments;
}

Status Arguments::chooseData(StepReader &steps, uint64_t seed, double density) {
  Result<int> bits = chooseInputBits(steps, symbols);
  if (bits.ok())
    data = {seed, density, *bits};
  return bits.status();
}

/// Each tensor has a seed of its own.
static RandomData dataFor(RandomData data, size_t tensor) {
  data.seed = mixBits(data.seed, tensor);
  return data;
}

Status Arguments::makeTensors(const plan::Signature &signature) {
  tensors.clear();
  for (auto [tensor, view] : llvm::zip(signature.tensors, views)) {
    Result<Array> array = Array::create(tensor.type, view);
    EINSUM_TRY(array.status());
    if (tensor.role != plan::Role::Output)
      array->randomize(dataFor(data, tensors.size()));
    tensors.push_back(std::move(*array));
  }
  return {};
}

Number Arguments::at(size_t tensor, int64_t offset) const {
  if (!tensors.empty())
    return tensors[tensor].at(offset);
  return roundTo(dataFor(data, tensor).at(offset, types[tensor]),
                 types[tensor]);
}

Status WholeRun::upload(bool forTiming) {
  const plan::Signature &signature = executable.function().signature;
  // The simulator faults where a kernel uses memory that nothing wrote, which
  // is a stronger check than poison.
  poisons = !Simulator::isSimulator(device.driver()) || forTiming;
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
    for (size_t copy = 0; copy < addresses.size(); ++copy)
      addresses[copy].push_back(first + copy * pitch + array.origin());
  }

  Result<size_t> workspaceBytes = executable.workspaceBytes(arguments.symbols);
  EINSUM_TRY(workspaceBytes.status());
  Result<DeviceBuffer> scratch =
      DeviceBuffer::allocate(device, *workspaceBytes);
  EINSUM_TRY(scratch.status());
  workspace = std::move(*scratch);

  EINSUM_TRY(reset(/*inputs=*/true));
  for (const std::vector<DeviceAddress> &copy : llvm::drop_begin(addresses))
    for (auto [array, to, from] :
         llvm::zip(arguments.tensors, copy, addresses[0]))
      EINSUM_TRY(device.copy(to - array.origin(), from - array.origin(),
                             array.bytes().size()));

  scalarStorage.resize(arguments.scalars.size());
  for (auto [scalar, value, storage] :
       llvm::zip(signature.scalars, arguments.scalars, scalarStorage)) {
    storeNumber(value, scalar.type, reinterpret_cast<std::byte *>(&storage));
    scalarAddresses.push_back(&storage);
  }
  return {};
}

Status WholeRun::reset(bool inputs) const {
  for (auto [tensor, array, address] :
       llvm::zip(executable.function().signature.tensors, arguments.tensors,
                 addresses[0])) {
    std::span<std::byte> bytes = array.bytes();
    DeviceAddress start = address - array.origin();
    if (tensor.role == plan::Role::Output)
      EINSUM_TRY(device.fill(start, 0xFF, poisons ? bytes.size() : 0));
    else if (inputs || tensor.role != plan::Role::Input)
      EINSUM_TRY(device.copyToDevice(start, bytes.data(), bytes.size()));
  }
  return device.fill(workspace.address(), 0xFF, poisons ? workspace.size() : 0);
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

Result<size_t> WholeRun::countUnlike(std::span<const Array> first,
                                     size_t count) const {
  size_t unlike = 0;
  for (size_t call = 0; call < count; ++call) {
    EINSUM_TRY(reset(/*inputs=*/false));
    Result<std::vector<Array>> outputs = execute();
    EINSUM_TRY(outputs.status());
    unlike += !std::ranges::equal(*outputs, first, &Array::hasSameBytes);
  }
  return unlike;
}

Result<std::vector<double>> WholeRun::replay(size_t calls,
                                             size_t replays) const {
  Result<runtime::Graph> graph =
      runtime::Graph::capture(device, [&](runtime::Stream stream) -> Status {
        for (size_t call = 0; call < calls; ++call)
          EINSUM_TRY(executable.launch({device, stream}, callOn(call)));
        return {};
      });
  EINSUM_TRY(graph.status());

  std::vector<runtime::Event> events;
  llvm::scope_exit destroy([&] {
    for (runtime::Event event : events)
      static_cast<void>(device.destroyEvent(event));
  });
  // All are queued before the first wait, so the device is never idle.
  for (size_t done = 0; done <= replays; ++done) {
    Result<runtime::Event> event = device.createEvent();
    EINSUM_TRY(event.status());
    events.push_back(*event);
    EINSUM_TRY(graph->launch());
    EINSUM_TRY(device.record(*event));
  }
  std::vector<double> times;
  for (auto [start, end] : llvm::zip(events, llvm::drop_begin(events))) {
    Result<double> seconds = device.secondsBetween(start, end);
    EINSUM_TRY(seconds.status());
    times.push_back(*seconds / static_cast<double>(calls));
  }
  return times;
}

Result<Timing> WholeRun::time() const {
  Result<std::vector<double>> estimate = replay(1, 1);
  EINSUM_TRY(estimate.status());
  double calls = std::ceil(batchSeconds / std::max(estimate->front(), 4e-6));
  if (Simulator::isSimulator(device.driver()))
    calls = 1;
  Result<std::vector<double>> times =
      replay(static_cast<size_t>(calls),
             estimate->front() > longCallSeconds ? fewBatches : batches);
  EINSUM_TRY(times.status());
  std::ranges::sort(*times);
  return Timing{(*times)[times->size() / 2], times->front(), times->back()};
}

} // namespace einsum::check
