// Stands in for a libpipewire of the version in $VERSION, since Debian 12's is too old for
// RT_TRIGGER_DONE. A trigger emits its events at once, and freewheels if $FREEWHEEL is set.
#include "fixture.h"
#include <pipewire/pipewire.h>
#include <spa/node/io.h>

struct pw_stream {
  const struct pw_stream_events *events;
  void *data;
  struct spa_io_position position;
};

const char *pw_get_library_version(void) { return getenv("VERSION"); }

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct pw_stream *pw_stream_new_simple(struct pw_loop *loop, const char *name,
                                       struct pw_properties *properties,
                                       const struct pw_stream_events *events, void *data) {
  static struct pw_stream stream;
  stream = (struct pw_stream){.events = events, .data = data};
  return &stream;
}

int pw_stream_connect(struct pw_stream *stream, enum pw_direction direction, uint32_t target,
                      enum pw_stream_flags flags, const struct spa_pod **params, uint32_t count) {
  stream->position.clock.flags = getenv("FREEWHEEL") ? SPA_IO_CLOCK_FLAG_FREEWHEEL : 0;
  stream->events->io_changed(stream->data, SPA_IO_Position, &stream->position,
                             sizeof stream->position);
  return 0;
}

int pw_stream_trigger_process(struct pw_stream *stream) {
  stream->events->process(stream->data);
  stream->events->trigger_done(stream->data);
  return 0;
}
