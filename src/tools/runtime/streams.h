// Streams and events. Their work is always done already.
#pragma once

#include "tools/runtime/calls.h"

namespace unkern::runtime {

/// Refuses unless it is a default stream, or one that has been created and not destroyed.
void check_stream(Handle stream);

void record_event(Handle event);

}  // namespace unkern::runtime
