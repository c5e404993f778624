// Two classes that share one C++ type, which has several bases, RTTI and virtuals of its own.
#include "fixture.h"
#include "vst3.hpp"

namespace {

struct Shared {
  virtual ~Shared() = default;
  bool warm = false;
};

struct Effect : IComponent, IAudioProcessor, virtual Shared {
  explicit Effect(bool guilty) : guilty(guilty) {}

  v3_result queryInterface(const v3_tuid iid, void **object) override {
    if (v3_tuid_match(iid, v3_audio_processor_iid)) *object = static_cast<IAudioProcessor *>(this);
    else if (v3_tuid_match(iid, v3_component_iid) || v3_tuid_match(iid, v3_funknown_iid))
      *object = static_cast<IComponent *>(this);
    else return V3_NO_INTERFACE;
    return V3_OK;
  }

  v3_result setupProcessing(v3_process_setup *) override { return V3_OK; }

  v3_result setActive(v3_bool) override {
    IAudioProcessor *volatile processor = this;
    CHECK(dynamic_cast<Shared *>(processor) == this);
    v3_process_data silence{};
    processor->process(&silence);
    warm = true;
    return V3_OK;
  }

  v3_result setProcessing(v3_bool state) override {
    if (guilty) MUST_ALSO_BE_REPORTED();
    return state ? V3_OK : V3_INVALID_ARG;
  }

  v3_result process(v3_process_data *data) override {
    if (!warm || data->process_mode == V3_OFFLINE) MUST_NOT_BE_REPORTED();
    else if (guilty) render();
    if (data->nframes < 0) throw data->nframes;
    return V3_OK;
  }

  virtual void render() { MUST_BE_REPORTED(); }

  bool guilty;
};

struct Factory : IPluginFactory {
  v3_result queryInterface(const v3_tuid, void **) override { return V3_NO_INTERFACE; }
  int32_t countClasses() override { return 2; }

  v3_result getClassInfo(int32_t index, v3_class_info *info) override {
    *info = {{uint8_t(index)}, 1, "Audio Module Class", ""};
    strcpy(info->name, index ? "Innocent" : "Guilty");
    return V3_OK;
  }

  v3_result createInstance(const v3_tuid cid, const v3_tuid iid, void **object) override {
    if (cid[0] > 1) return V3_INVALID_ARG;
    IComponent *volatile effect = new Effect(cid[0] == 0);
    return effect->queryInterface(iid, object);
  }
};

} // namespace

extern "C" IPluginFactory *GetPluginFactory() {
  static Factory factory;
  return &factory;
}
