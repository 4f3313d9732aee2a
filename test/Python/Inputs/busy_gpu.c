// A driver that passes everything on to the simulator, which it is linked with.
// While `busy` is set no event has completed, and `waits` counts the host's
// waits.

int busy, waits;

int cuEventQuery(void *event) {
  enum { NotReady = 600 };
  return busy ? NotReady : 0;
}

int cuEventSynchronize(void *event) {
  ++waits;
  return 0;
}

int cuStreamSynchronize(void *stream) {
  ++waits;
  return 0;
}
