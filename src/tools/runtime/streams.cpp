#include "tools/runtime/streams.h"

#include <chrono>

#include "tools/runtime/contexts.h"
#include "tools/runtime/gpu.h"

namespace unkern::runtime {
namespace {

using Clock = std::chrono::steady_clock;

struct Stream {
  unsigned flags = 0;
  unsigned long long id = 0;
};

struct Event {
  static constexpr unsigned kNoTiming = 2;
  unsigned flags = 0;
  std::optional<Clock::time_point> time;
};

Handles<Stream>& streams() { return the<Handles<Stream>>(); }
Handles<Event>& events() { return the<Handles<Event>>(); }

// The handles 0, 1 and 2 are the default stream, the legacy one and that of the thread.
constexpr Address kLastDefaultStream = 2;

Stream stream_of(Handle handle) {
  const auto number = reinterpret_cast<Address>(handle);
  return number <= kLastDefaultStream ? Stream{.id = number} : streams()[handle];
}

Handle create_stream(unsigned flags) {
  static unsigned long long last_id = kLastDefaultStream;
  return streams().add(Stream{flags, ++last_id});
}

void wait_for_stream(Handle stream) {
  check_stream(stream);
  gpu().synchronized();
}

void wait_for_event(Handle event) {
  events()[event];
  gpu().synchronized();
}

float milliseconds_between(Handle start, Handle end) {
  const auto time_of = [](const Event& event) {
    require(event.time && (event.flags & Event::kNoTiming) == 0, Status::kInvalidHandle);
    return *event.time;
  };
  gpu().working();
  return std::chrono::duration<float, std::milli>(time_of(events()[end]) - time_of(events()[start]))
      .count();
}

// A callback may wait for a thread that is about to call CUDA, so it does not hold the turn.
template <typename Callback>
void call_back(Handle stream, const Callback& callback) {
  wait_for_stream(stream);
  call_mutex().unlock();
  callback();
  call_mutex().lock();
}

}  // namespace

void check_stream(Handle stream) { stream_of(stream); }

void record_event(Handle event) { events()[event].time = Clock::now(); }

CUDA_CALL(cudaStreamCreate, (Handle * stream), deref(stream) = create_stream(0));
CUDA_TWINS(cudaStreamCreateWithFlags, cuStreamCreate, (Handle * stream, unsigned flags),
           deref(stream) = create_stream(flags));
CUDA_TWINS(cudaStreamCreateWithPriority, cuStreamCreateWithPriority,
           (Handle * stream, unsigned flags), deref(stream) = create_stream(flags));
CUDA_TWINS(cudaStreamDestroy, cuStreamDestroy_v2, (Handle stream), streams().remove(stream));
CUDA_TWINS(cudaStreamSynchronize, cuStreamSynchronize, (Handle stream), wait_for_stream(stream));
CUDA_TWINS(cudaStreamQuery, cuStreamQuery, (Handle stream), wait_for_stream(stream));
CUDA_TWINS(cudaStreamWaitEvent, cuStreamWaitEvent, (Handle stream, Handle event), {
  check_stream(stream);
  events()[event];
});

CUDA_TWINS(cudaStreamGetFlags, cuStreamGetFlags, (Handle stream, unsigned* flags),
           deref(flags) = stream_of(stream).flags);
CUDA_TWINS(cudaStreamGetId, cuStreamGetId, (Handle stream, unsigned long long* id),
           deref(id) = stream_of(stream).id);
CUDA_CALL(cuStreamGetCtx, (Handle stream, Handle* context), {
  check_stream(stream);
  deref(context) = primary_context();
});

// There is one priority and one device, and no stream is being captured: each answer is 0.
#define STREAM_ZERO(runtime_name, driver_name)                          \
  CUDA_TWINS(runtime_name, driver_name, (Handle stream, int* answer), { \
    check_stream(stream);                                               \
    deref(answer) = 0;                                                  \
  })
STREAM_ZERO(cudaStreamGetPriority, cuStreamGetPriority);
STREAM_ZERO(cudaStreamGetDevice, cuStreamGetDevice);
STREAM_ZERO(cudaStreamIsCapturing, cuStreamIsCapturing);
STREAM_ZERO(cudaStreamGetCaptureInfo, cuStreamGetCaptureInfo);
STREAM_ZERO(cudaStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2);
STREAM_ZERO(cudaStreamGetCaptureInfo_v3, cuStreamGetCaptureInfo_v3);
CUDA_TWINS(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, (int* mode), {
  thread_local int current = 0;
  std::swap(deref(mode), current);
});
// A stream's attributes change only the speed of a GPU.
CUDA_TWINS(cudaStreamSetAttribute, cuStreamSetAttribute, (Handle stream), check_stream(stream));
CUDA_TWINS(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange,
           (int* least, int* greatest), {
             store_if_wanted(least, 0);
             store_if_wanted(greatest, 0);
           });

CUDA_TWINS(cudaLaunchHostFunc, cuLaunchHostFunc,
           (Handle stream, void (*function)(void*), void* data), {
             require(function != nullptr);
             call_back(stream, [&] { function(data); });
           });
CUDA_TWINS(cudaStreamAddCallback, cuStreamAddCallback,
           (Handle stream, void (*function)(Handle, Status, void*), void* data), {
             require(function != nullptr);
             call_back(stream, [&] { function(stream, Status::kSuccess, data); });
           });

CUDA_CALL(cudaEventCreate, (Handle * event), deref(event) = events().add());
CUDA_TWINS(cudaEventCreateWithFlags, cuEventCreate, (Handle * event, unsigned flags),
           deref(event) = events().add(Event{flags}));
CUDA_TWINS(cudaEventDestroy, cuEventDestroy_v2, (Handle event), events().remove(event));
CUDA_TWINS(cudaEventRecord, cuEventRecord, (Handle event, Handle stream), {
  check_stream(stream);
  record_event(event);
});
CUDA_TWINS(cudaEventRecordWithFlags, cuEventRecordWithFlags, (Handle event, Handle stream), {
  check_stream(stream);
  record_event(event);
});
CUDA_TWINS(cudaEventSynchronize, cuEventSynchronize, (Handle event), wait_for_event(event));
CUDA_TWINS(cudaEventQuery, cuEventQuery, (Handle event), wait_for_event(event));
CUDA_TWINS(cudaEventElapsedTime, cuEventElapsedTime, (float* time, Handle start, Handle end),
           deref(time) = milliseconds_between(start, end));
CUDA_TWINS(cudaEventElapsedTime_v2, cuEventElapsedTime_v2, (float* time, Handle start, Handle end),
           deref(time) = milliseconds_between(start, end));

}  // namespace unkern::runtime
