//===- DriverStreams.cpp - Streams, events and graphs ---------------------===//
//
// Work runs when it is enqueued, so every stream is always idle. A graph is the
// list of what one stream captured.
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include <chrono>
#include <utility>

namespace einsum::sim {

static constexpr int relaxedCapture = 2;

Stream *Driver::findStream(Stream *handle) {
  // 1 and 2 name the legacy and the per-thread default stream.
  return reinterpret_cast<uintptr_t>(handle) <= 2 ? nullptr
                                                  : &streams.get(handle);
}

void breakCaptures(const std::vector<Stream *> &streams, Status status,
                   const char *cause) {
  for (Stream *stream : streams)
    stream->captureBroken = true;
  if (!streams.empty())
    fail(status, "%s", cause);
}

std::vector<Stream *> Driver::findImplicitCaptures(Stream *handle) {
  std::vector<Stream *> found;
  if (reinterpret_cast<uintptr_t>(handle) < 2)
    for (Stream *stream : capturing)
      if (stream->isBlocking && stream->context == &currentContext())
        found.push_back(stream);
  return found;
}

Stream *Driver::useStream(Stream *handle) {
  breakCaptures(findImplicitCaptures(handle), CaptureImplicit,
                "the legacy stream waits for a stream that is being captured");
  return findStream(handle);
}

void Driver::forbidDuringCapture() {
  if (threadState().captureMode == relaxedCapture)
    return;
  std::vector<Stream *> strict = capturing;
  std::erase_if(strict, [](Stream *stream) { return stream->captureRelaxed; });
  breakCaptures(strict, CaptureUnsupported,
                "this call is not allowed while a stream is being captured");
}

StreamClock &Driver::clockOf(Stream *stream) {
  DefaultOrder &defaults = (stream ? *stream->context : currentContext()).order;
  StreamClock &clock = stream ? stream->clock : defaults.own;
  if (!stream)
    clock.add(defaults.blocking);
  else if (stream->isBlocking)
    clock.add(defaults.own);
  return clock;
}

void Driver::beginWork(Stream *stream) {
  // Launches are stubbed out to measure their callers.
  if (stubLaunches)
    return;
  Context &context = stream ? *stream->context : currentContext();
  workStream = stream ? static_cast<void *>(stream) : &context;
  StreamClock &clock = clockOf(stream);
  clock.add(workStream, ++workCount);
  context.order.all.add(workStream, workCount);
  if (stream && stream->isBlocking)
    context.order.blocking.add(clock);
}

void Driver::noteWait(const StreamClock &work) {
  finished.add(work);
  pools.forEach([](Pool &pool) { pool.trimTo(pool.releaseThreshold); });
}

DRIVER_API cuStreamCreate(Stream **stream, unsigned flags) {
  constexpr unsigned nonBlocking = 1;
  return call([&](Driver &state) {
    required(stream) =
        state.streams.add({&state.currentContext(), !(flags & nonBlocking)});
  });
}

DRIVER_API cuStreamCreateWithPriority(Stream **stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}

DRIVER_API cuStreamDestroy_v2(Stream *stream) {
  return call([&](Driver &state) {
    std::erase(state.capturing, stream);
    state.streams.erase(stream);
  });
}

DRIVER_API cuStreamGetCtx(Stream *handle, Context **context) {
  return call(
      [&](Driver &state) {
        Stream *stream = state.findStream(handle);
        if (stream && stream->capture)
          breakCaptures({stream}, CaptureUnsupported,
                        "the stream is being captured");
        required(context) = stream ? stream->context : &state.currentContext();
      },
      CallKind::Probing);
}

DRIVER_API cuStreamSynchronize(Stream *handle) {
  return call([&](Driver &state) {
    Stream *stream = state.useStream(handle);
    if (stream && stream->capture)
      breakCaptures({stream}, CaptureUnsupported,
                    "the stream is being captured");
    state.noteWait(state.clockOf(stream));
  });
}

DRIVER_API cuStreamQuery(Stream *stream) { return cuStreamSynchronize(stream); }

DRIVER_API cuStreamWaitEvent(Stream *handle, Event *event, unsigned) {
  return call([&](Driver &state) {
    Stream *stream = state.useStream(handle);
    Stream *source = state.events.get(event).capturedOn;
    if (stream && stream->capture) {
      if (event->milliseconds && source != stream)
        breakCaptures({stream}, CaptureIsolation,
                      "the event was recorded outside this stream's capture");
    } else if (source) {
      fail(NotSupported, "the simulator does not fork a capture");
    } else {
      state.clockOf(stream).add(event->clock);
    }
  });
}

DRIVER_API cuEventCreate(Event **event, unsigned flags) {
  constexpr unsigned disableTiming = 2;
  return call([&](Driver &state) {
    required(event) =
        state.events.add({&state.currentContext(), !(flags & disableTiming)});
  });
}

DRIVER_API cuEventDestroy_v2(Event *event) {
  return call([&](Driver &state) { state.events.erase(event); });
}

DRIVER_API cuEventRecord(Event *event, Stream *handle) {
  return call([&](Driver &state) {
    Stream *stream = state.useStream(handle);
    if (state.events.get(event).context !=
        (stream ? stream->context : &state.currentContext()))
      fail(InvalidHandle,
           "the event and the stream belong to different contexts");
    event->capturedOn = stream && stream->capture ? stream : nullptr;
    event->clock = state.clockOf(stream);
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    event->milliseconds =
        std::chrono::duration<double, std::milli>(now).count();
  });
}

DRIVER_API cuEventSynchronize(Event *event) {
  return call([&](Driver &state) {
    if (state.events.get(event).capturedOn)
      fail(CaptureUnsupported, "the event was recorded in a capture");
    state.forbidDuringCapture();
    state.noteWait(event->clock);
  });
}

DRIVER_API cuEventQuery(Event *event) { return cuEventSynchronize(event); }

/// The time is the simulator's own, and says nothing about a GPU's.
DRIVER_API cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
  return call([&](Driver &state) {
    auto timeOf = [&](Event *handle) {
      const Event &event = state.events.get(handle);
      if (!event.timed || !event.milliseconds)
        fail(InvalidHandle, "the event is untimed, or has not been recorded");
      return *event.milliseconds;
    };
    required(milliseconds) = float(timeOf(end) - timeOf(start));
  });
}

DRIVER_API cuEventElapsedTime_v2(float *milliseconds, Event *start,
                                 Event *end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

DRIVER_API cuThreadExchangeStreamCaptureMode(int *mode) {
  return call(
      [&](Driver &) { std::swap(required(mode), threadState().captureMode); });
}

DRIVER_API cuStreamBeginCapture_v2(Stream *handle, int mode) {
  return call([&](Driver &state) {
    Stream *stream = state.findStream(handle);
    if (!stream)
      fail(CaptureUnsupported, "a default stream cannot be captured");
    if (stream->capture)
      fail(IllegalState, "the stream is already being captured");
    stream->capture.emplace();
    stream->captureBroken = false;
    stream->captureRelaxed = mode == relaxedCapture;
    state.capturing.push_back(stream);
  });
}

DRIVER_API cuStreamEndCapture(Stream *handle, Graph **graph) {
  return call([&](Driver &state) {
    required(graph) = nullptr;
    Stream *stream = state.findStream(handle);
    if (!stream || !stream->capture)
      fail(IllegalState, "the stream is not being captured");
    Graph captured = std::move(*stream->capture);
    stream->capture.reset();
    std::erase(state.capturing, stream);
    if (stream->captureBroken)
      fail(CaptureInvalidated, "a forbidden call broke the capture");
    *graph = state.graphs.add(std::move(captured));
  });
}

DRIVER_API cuStreamIsCapturing(Stream *handle, int *status) {
  return call(
      [&](Driver &state) {
        if (!state.findImplicitCaptures(handle).empty())
          fail(CaptureImplicit, "a blocking stream is being captured");
        Stream *stream = state.findStream(handle);
        required(status) =
            stream && stream->capture ? 1 + stream->captureBroken : 0;
      },
      CallKind::Probing);
}

DRIVER_API cuGraphInstantiateWithFlags(Graph **executable, Graph *graph,
                                       unsigned long long) {
  return call([&](Driver &state) {
    required(executable) = state.graphs.add(state.graphs.get(graph));
  });
}

DRIVER_API cuGraphLaunch(Graph *executable, Stream *stream) {
  return call([&](Driver &state) {
    for (const std::function<void()> &step : state.graphs.get(executable).steps)
      state.enqueue(stream, step);
  });
}

DRIVER_API cuGraphDestroy(Graph *graph) {
  return call([&](Driver &state) { state.graphs.erase(graph); });
}

DRIVER_API cuGraphExecDestroy(Graph *executable) {
  return cuGraphDestroy(executable);
}

} // namespace einsum::sim
