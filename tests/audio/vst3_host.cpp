// vst3_host LIBRARY MODE...: runs many instances of both classes in each mode, reloading between.
// A mode is realtime, prefetch or offline. After "throw-", the plugin ends each block by throwing.
#include "fixture.h"
#include "vst3.hpp"
#include <vector>

template <class Interface> Interface *ask(FUnknown *object, const v3_tuid iid) {
  void *answer;
  CHECK(object->queryInterface(iid, &answer) == V3_OK);
  return static_cast<Interface *>(answer);
}

extern "C" __attribute__((noinline)) void host_cycle(IAudioProcessor *processor) {
  CHECK(processor->setProcessing(true) == V3_OK);
}

static void session(const char *path, int32_t mode, int32_t frames) {
  void *library = load(path, RTLD_NOW);
  auto *factory = reinterpret_cast<IPluginFactory *(*)()>(dlsym(library, "GetPluginFactory"))();
  void *object = nullptr;
  const v3_tuid unknown = {9};
  CHECK(factory->createInstance(unknown, v3_component_iid, &object) != V3_OK);

  std::vector<IAudioProcessor *> processors;
  for (int index = 0; index < 400; index++) {
    v3_class_info info;
    factory->getClassInfo(index % 2, &info);
    CHECK(factory->createInstance(info.class_id, index % 3 ? v3_component_iid : v3_funknown_iid,
                                  &object) == V3_OK);
    auto *component = ask<IComponent>(static_cast<FUnknown *>(object), v3_component_iid);
    processors.push_back(ask<IAudioProcessor>(component, v3_audio_processor_iid));
    CHECK(ask<IComponent>(processors.back(), v3_component_iid) == component);
    v3_process_setup setup = {mode, V3_SAMPLE_32, 480, 48000};
    processors.back()->setupProcessing(&setup);
    component->setActive(true);
    host_cycle(processors.back());
  }
  for (auto *processor : processors) {
    v3_process_data data{};
    data.process_mode = mode;
    data.nframes = frames;
    try {
      CHECK(processor->process(&data) == V3_OK && frames >= 0);
    } catch (int) {
    }
    MUST_NOT_BE_REPORTED();
  }
  CHECK(dlclose(library) == 0);
}

int main(int argc, char **argv) {
  for (int index = 2; index < argc; index++) {
    const char *name = argv[index];
    int32_t mode = strstr(name, "offline")    ? V3_OFFLINE
                   : strstr(name, "prefetch") ? V3_PREFETCH
                                              : V3_REALTIME;
    session(argv[1], mode, strstr(name, "throw-") ? -1 : 480);
  }
  puts("done");
}
