// CUDA graphs, which replay launches without the host's cost for each.

#ifndef EINSUM_RUNTIME_GRAPH_H
#define EINSUM_RUNTIME_GRAPH_H

#include "einsum/Runtime/Driver.h"

#include <functional>

namespace einsum::runtime {

/// An instantiated graph in a device's primary context.
class Graph {
public:
  /// Captures the work that `enqueue` puts on the stream that it is given.
  static Result<Graph> capture(const Device &device,
                               const std::function<Status(Stream)> &enqueue);

  /// Queues a replay on the legacy default stream.
  Status launch() const;

private:
  const Device *device = nullptr;
  /// The CUgraphExec.
  std::shared_ptr<void> executable;
};

} // namespace einsum::runtime

#endif // EINSUM_RUNTIME_GRAPH_H
