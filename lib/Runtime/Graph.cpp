#include "einsum/Runtime/Graph.h"

#include "DriverApi.h"

using namespace einsum::runtime;

Result<Graph> Graph::capture(const Device &device,
                             const std::function<Status(Stream)> &enqueue) {
  const Driver &driver = device.driver();
  const DriverApi &api = driver.api();
  ContextScope scope(driver);
  EINSUM_TRY(scope.enter(device.context()));

  Stream stream = nullptr;
  EINSUM_TRY(EINSUM_CUDA(driver, cuStreamCreate, &stream, 0));
  std::shared_ptr<void> streamOwner(stream, api.cuStreamDestroy_v2);
  EINSUM_TRY(EINSUM_CUDA(driver, cuStreamBeginCapture_v2, stream,
                         cuda::captureModeRelaxed));
  Status enqueued = enqueue(stream);
  void *captured = nullptr;
  Status ended = EINSUM_CUDA(driver, cuStreamEndCapture, stream, &captured);
  std::unique_ptr<void, int (*)(void *)> capturedOwner(captured,
                                                       api.cuGraphDestroy);
  EINSUM_TRY(enqueued);
  EINSUM_TRY(ended);

  void *executable = nullptr;
  EINSUM_TRY(EINSUM_CUDA(driver, cuGraphInstantiateWithFlags, &executable,
                         captured, 0));
  Graph graph;
  graph.device = &device;
  graph.executable.reset(executable, api.cuGraphExecDestroy);
  return graph;
}

Status Graph::launch() const {
  ContextScope scope(device->driver());
  EINSUM_TRY(scope.enter(device->context()));
  return EINSUM_CUDA(device->driver(), cuGraphLaunch, executable.get(),
                     nullptr);
}
