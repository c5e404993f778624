// A synthesiser whose tables are all constant, and whose voices run in the host's thread pool.
#include "clap_extensions.h"
#include "fixture.h"
#include <clap/entry.h>
#include <clap/ext/params.h>
#include <clap/plugin-factory.h>

namespace {

constexpr int VOICES = 4;

constexpr clap_plugin_descriptor_t descriptor = {
    CLAP_VERSION_INIT, "synth", "Synth", "", "", "", "", "", "", nullptr};

struct Synth {
  clap_plugin_t plugin;
  const clap_host_t *host;
  const clap_host_thread_pool_t *pool;
  int voices;
};

Synth &self(const clap_plugin_t *plugin) { return *static_cast<Synth *>(plugin->plugin_data); }

constexpr clap_plugin_thread_pool_t voices = {[](const clap_plugin_t *plugin, uint32_t voice) {
  MUST_BE_REPORTED();
  __atomic_fetch_or(&self(plugin).voices, 1 << voice, __ATOMIC_SEQ_CST);
}};

void flush(const clap_plugin_t *, const clap_input_events_t *, const clap_output_events_t *) {
  MUST_ALSO_BE_REPORTED();
}

constexpr clap_plugin_params_t params = {nullptr, nullptr, nullptr, nullptr, nullptr, flush};
constexpr clap_plugin_render_t modes = {nullptr,
                                        [](const clap_plugin_t *, int32_t) { return true; }};

bool init(const clap_plugin_t *plugin) {
  const clap_host_t *host = self(plugin).host;
  self(plugin).pool =
      static_cast<const clap_host_thread_pool_t *>(host->get_extension(host, CLAP_EXT_THREAD_POOL));
  return self(plugin).pool && !host->get_extension(host, "unknown");
}

clap_process_status process(const clap_plugin_t *plugin, const clap_process_t *) {
  Synth &synth = self(plugin);
  synth.voices = 0;
  CHECK(synth.pool->request_exec(synth.host, VOICES) && synth.voices == (1 << VOICES) - 1);
  return CLAP_PROCESS_CONTINUE;
}

const void *get_extension(const clap_plugin_t *, const char *id) {
  if (IS(id, CLAP_EXT_THREAD_POOL)) return &voices;
  if (IS(id, CLAP_EXT_PARAMS)) return &params;
  return IS(id, CLAP_EXT_RENDER) ? &modes : nullptr;
}

const clap_plugin_t *create(const clap_plugin_factory_t *, const clap_host_t *host, const char *) {
  auto *synth = new Synth{{}, host, nullptr, 0};
  clap_plugin_t &made = synth->plugin;
  made.desc = &descriptor;
  made.plugin_data = synth;
  made.init = init;
  made.destroy = [](const clap_plugin_t *plugin) { delete &self(plugin); };
  made.activate = [](const clap_plugin_t *, double, uint32_t, uint32_t) { return true; };
  made.start_processing = [](const clap_plugin_t *) {
    MUST_ALSO_BE_REPORTED();
    return true;
  };
  made.deactivate = [](const clap_plugin_t *) { MUST_NOT_BE_REPORTED(); };
  made.reset = made.stop_processing = [](const clap_plugin_t *) { MUST_ALSO_BE_REPORTED(); };
  made.process = process;
  made.get_extension = get_extension;
  return &made;
}

constexpr clap_plugin_factory_t factory = {
    [](const clap_plugin_factory_t *) { return 1u; },
    [](const clap_plugin_factory_t *, uint32_t) { return &descriptor; },
    create,
};

} // namespace

const clap_plugin_entry_t clap_entry = {
    CLAP_VERSION_INIT, [](const char *) { return true; }, [] {},
    [](const char *id) -> const void * {
      return IS(id, CLAP_PLUGIN_FACTORY_ID) ? &factory : nullptr;
    }};
