// Its entry is filled in by a constructor, and its plugin chooses `process` when activated.
#include "clap_extensions.h"
#include "fixture.h"
#include <clap/entry.h>
#include <clap/plugin-factory.h>

namespace {

const clap_plugin_descriptor_t descriptor = {CLAP_VERSION, "id", "My Plugin", "", "",
                                             "",           "",   "",          "", nullptr};

struct Plugin : clap_plugin_t {
  bool offline, warm;
};

Plugin &self(const clap_plugin_t *plugin) {
  CHECK(plugin->plugin_data == plugin);
  return *static_cast<Plugin *>(plugin->plugin_data);
}

clap_process_status render(const clap_plugin_t *plugin, const clap_process_t *) {
  if (self(plugin).offline || !self(plugin).warm) MUST_NOT_BE_REPORTED();
  else MUST_BE_REPORTED();
  return CLAP_PROCESS_CONTINUE;
}

const clap_plugin_render_t modes = {
    [](const clap_plugin_t *) { return false; },
    [](const clap_plugin_t *plugin, int32_t mode) {
      self(plugin).offline = mode == CLAP_RENDER_OFFLINE;
      return true;
    },
};

const clap_plugin_t *create(const clap_plugin_factory_t *, const clap_host_t *, const char *id) {
  if (!IS(id, descriptor.id)) return nullptr;
  auto *made = new Plugin();
  made->desc = &descriptor;
  made->plugin_data = made;
  made->init = made->start_processing = [](const clap_plugin_t *) { return true; };
  made->deactivate = made->stop_processing = [](const clap_plugin_t *) {};
  made->destroy = [](const clap_plugin_t *plugin) { delete &self(plugin); };
  made->process = [](const clap_plugin_t *plugin, const clap_process_t *) {
    return render(plugin, nullptr);
  };
  made->activate = [](const clap_plugin_t *plugin, double, uint32_t, uint32_t) {
    plugin->process(plugin, nullptr);
    self(plugin).process = render;
    return self(plugin).warm = true;
  };
  made->get_extension = [](const clap_plugin_t *, const char *id) -> const void * {
    return IS(id, CLAP_EXT_RENDER) ? &modes : nullptr;
  };
  return made;
}

const clap_plugin_factory_t factory = {
    [](const clap_plugin_factory_t *) { return 1u; },
    [](const clap_plugin_factory_t *, uint32_t) { return &descriptor; },
    create,
};

clap_plugin_entry_t make_entry() {
  CHECK(getpid() > 0); // Keeps the compiler from doing this itself.
  return {CLAP_VERSION, [](const char *) { return true; }, [] {},
          [](const char *id) -> const void * {
            return IS(id, CLAP_PLUGIN_FACTORY_ID) ? &factory : nullptr;
          }};
}

} // namespace

const clap_plugin_entry_t clap_entry = make_entry();
