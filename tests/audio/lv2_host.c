// lv2_host LIBRARY ENTRY INDEX: instantiates all four plugins and runs one, doing its work at once.
#include "fixture.h"
#include <lv2/core/lv2.h>
#include <lv2/worker/worker.h>

static const LV2_Worker_Interface *worker;
static LV2_Handle running;
static uint32_t response;

static LV2_Worker_Status respond(LV2_Worker_Respond_Handle to, uint32_t size, const void *data) {
  memcpy(to, data, size);
  return LV2_WORKER_SUCCESS;
}

static LV2_Worker_Status schedule(LV2_Worker_Schedule_Handle to, uint32_t size, const void *data) {
  return worker->work(running, respond, to, size, data);
}

__attribute__((noinline)) void host_cycle(const LV2_Descriptor *plugin) {
  if (plugin->connect_port) plugin->connect_port(running, 7, &running);
  plugin->run(running, 480);
}

int main(int argc, char **argv) {
  CHECK(argc == 4);
  LV2_Worker_Schedule scheduler = {&response, schedule};
  const LV2_Feature *features[] = {&(LV2_Feature){LV2_WORKER__schedule, &scheduler}, NULL};
  void *entry = dlsym(load(argv[1], RTLD_NOW), argv[2]);
  const LV2_Lib_Descriptor *library = NULL;
  if (IS(argv[2], "lv2_lib_descriptor")) {
    CHECK(!((LV2_Lib_Descriptor_Function)entry)(NULL, NULL));
    library = ((LV2_Lib_Descriptor_Function)entry)("bundle", features);
  }

  const LV2_Descriptor *plugins[5];
  LV2_Handle handles[4];
  for (int index = 0; index < 5; index++) {
    plugins[index] = library ? library->get_plugin(library->handle, index)
                             : ((LV2_Descriptor_Function)entry)(index);
    CHECK(!plugins[index] == (index == 4));
    if (index < 4)
      handles[index] = plugins[index]->instantiate(plugins[index], 48000, "bundle", features);
  }

  const LV2_Descriptor *plugin = plugins[atoi(argv[3])];
  running = handles[atoi(argv[3])];
  if (plugin->extension_data) {
    CHECK(!plugin->extension_data("urn:unknown"));
    worker = plugin->extension_data(LV2_WORKER__interface);
  }
  host_cycle(plugin);
  if (worker) {
    CHECK(worker->work_response(running, sizeof response, &response) == LV2_WORKER_ERR_NO_SPACE);
    worker->end_run(running);
  }
  puts("done");
}
