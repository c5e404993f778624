// pipewire_node stream|filter simple|listener realtime|main-loop
#include "fixture.h"
#include <pipewire/filter.h>
#include <pipewire/pipewire.h>
#include <spa/param/audio/format-utils.h>
#include <sys/mman.h>

static struct pw_stream *stream;
static struct pw_filter *filter;
static int cycles, destroyed;

static void stream_process(void *data) {
  CHECK(data == &cycles);
  MUST_BE_REPORTED();
  COUNT(cycles);
}

static void filter_process(void *data, struct spa_io_position *position) {
  CHECK(position->clock.duration == 256);
  stream_process(data);
}

static void destroy(void *data) {
  CHECK(data == &cycles);
  MUST_NOT_BE_REPORTED();
  destroyed++;
}

// Room for a table of version 0, right before a page that can't be read.
static void *at_end_of_page(size_t size) {
  size_t page = getpagesize();
  char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(pages + page, page, PROT_NONE) == 0);
  return pages + page - size;
}

int main(int argc, char **argv) {
  CHECK(argc == 4);
  int simple = IS(argv[2], "simple"), realtime = IS(argv[3], "realtime");
  API(pw_init)(NULL, NULL);
  struct pw_thread_loop *thread = API(pw_thread_loop_new)("loop", NULL);
  struct pw_loop *loop = API(pw_thread_loop_get_loop)(thread);
  struct pw_core *core = API(pw_context_connect)(API(pw_context_new)(loop, NULL, 0), NULL, 0);
  struct pw_properties *properties = API(pw_properties_new)(
      "media.type", "Audio", "target.object", "sink0", "node.always-process", "true", NULL);
  CHECK(core);
  struct spa_hook hook;

  if (IS(argv[1], "stream")) {
    struct pw_stream_events *events = at_end_of_page(offsetof(struct pw_stream_events, command));
    events->process = stream_process;
    if (simple) {
      stream = API(pw_stream_new_simple)(loop, "my node", properties, events, &cycles);
    } else {
      stream = API(pw_stream_new)(core, "my node", properties);
      API(pw_stream_add_listener)(stream, &hook, events, &cycles);
    }
    CHECK(events->process == stream_process);
    events->destroy = destroy;
    uint8_t bytes[1024];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(bytes, sizeof bytes);
    const struct spa_pod *format = spa_format_audio_raw_build(
        &builder, SPA_PARAM_EnumFormat,
        &SPA_AUDIO_INFO_RAW_INIT(.format = SPA_AUDIO_FORMAT_F32, .rate = 48000, .channels = 2));
    int flags = PW_STREAM_FLAG_AUTOCONNECT | (realtime ? PW_STREAM_FLAG_RT_PROCESS : 0);
    CHECK(API(pw_stream_connect)(stream, PW_DIRECTION_OUTPUT, PW_ID_ANY, flags, &format, 1) == 0);
  } else {
    struct pw_filter_events *events = at_end_of_page(offsetof(struct pw_filter_events, command));
    events->process = filter_process;
    if (simple) {
      filter = API(pw_filter_new_simple)(loop, "my node", properties, events, &cycles);
    } else {
      filter = API(pw_filter_new)(core, "my node", properties);
      API(pw_filter_add_listener)(filter, &hook, events, &cycles);
    }
    events->destroy = destroy;
    CHECK(API(pw_filter_connect)(filter, realtime ? PW_FILTER_FLAG_RT_PROCESS : 0, NULL, 0) == 0);
  }

  API(pw_thread_loop_start)(thread);
  AWAIT(cycles, 3);
  API(pw_thread_loop_stop)(thread);
  if (stream) API(pw_stream_destroy)(stream);
  else API(pw_filter_destroy)(filter);
  CHECK(destroyed == 1);
  puts("done");
}
