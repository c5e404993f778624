// Constant descriptors, through both entry points, for two plugins that share a worker and two
// that have no state and so share a handle. With PROTECTED, they are on a page that it protects.
#include "fixture.h"
#include <lv2/core/lv2.h>
#include <lv2/worker/worker.h>
#include <sys/mman.h>

static LV2_Handle instantiate(const LV2_Descriptor *descriptor, double rate, const char *bundle,
                              const LV2_Feature *const *features) {
  CHECK(rate == 48000 && IS(bundle, "bundle"));
  if (!descriptor->extension_data) return (LV2_Handle)1;
  return memcpy(malloc(sizeof(LV2_Worker_Schedule)), features[0]->data,
                sizeof(LV2_Worker_Schedule));
}

static void connect_port(LV2_Handle handle, uint32_t port, void *data) {
  CHECK(port == 7 && *(LV2_Handle *)data == handle);
  MUST_ALSO_BE_REPORTED();
}

static void ask_for_work(LV2_Handle handle, uint32_t frames) {
  LV2_Worker_Schedule *schedule = handle;
  schedule->schedule_work(schedule->handle, sizeof frames, &frames);
}

static LV2_Worker_Status work(LV2_Handle handle, LV2_Worker_Respond_Function respond,
                              LV2_Worker_Respond_Handle to, uint32_t size, const void *data) {
  CHECK(handle);
  MUST_NOT_BE_REPORTED();
  return respond(to, size, data);
}

static LV2_Worker_Status work_response(LV2_Handle handle, uint32_t size, const void *body) {
  CHECK(handle && size == 4 && *(const uint32_t *)body == 480);
  MUST_BE_REPORTED();
  return LV2_WORKER_ERR_NO_SPACE;
}

static LV2_Worker_Status end_run(LV2_Handle handle) {
  CHECK(handle);
  MUST_ALSO_BE_REPORTED();
  return LV2_WORKER_SUCCESS;
}

static const void *extension_data(const char *uri) {
  static const LV2_Worker_Interface worker = {work, work_response, end_run};
  return IS(uri, LV2_WORKER__interface) ? &worker : NULL;
}

static void guilty(LV2_Handle handle, uint32_t frames) {
  CHECK(handle && frames == 480);
  MUST_BE_REPORTED();
}

static void innocent(LV2_Handle handle, uint32_t frames) { CHECK(handle && frames == 480); }

static const LV2_Descriptor descriptors[] = {
    {"urn:worker:a", instantiate, connect_port, NULL, ask_for_work, NULL, free, extension_data},
    {"urn:worker:b", instantiate, connect_port, NULL, ask_for_work, NULL, free, extension_data},
    {"urn:stateless:guilty", instantiate, NULL, NULL, guilty, NULL, NULL, NULL},
    {"urn:stateless:innocent", instantiate, NULL, NULL, innocent, NULL, NULL, NULL},
};

static const LV2_Descriptor *get_plugin(LV2_Lib_Handle handle, uint32_t index) {
  CHECK(handle == descriptors);
#ifdef PROTECTED
  static LV2_Descriptor *page;
  if (!page) {
    page =
        mmap(NULL, sizeof descriptors, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memcpy(page, descriptors, sizeof descriptors), sizeof descriptors, PROT_READ) ==
          0);
  }
  return index < 4 ? &page[index] : NULL;
#else
  return index < 4 ? &descriptors[index] : NULL;
#endif
}

const LV2_Descriptor *lv2_descriptor(uint32_t index) {
  return get_plugin((void *)descriptors, index);
}

const LV2_Lib_Descriptor *lv2_lib_descriptor(const char *bundle,
                                             const LV2_Feature *const *features) {
  static const LV2_Lib_Descriptor library = {(void *)descriptors, sizeof library, NULL, get_plugin};
  return bundle && features ? &library : NULL;
}
