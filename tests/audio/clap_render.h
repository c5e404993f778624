// The render extension, which Debian's CLAP headers leave out.
#pragma once

#include <clap/plugin.h>

#define CLAP_EXT_RENDER "clap.render"
enum { CLAP_RENDER_REALTIME, CLAP_RENDER_OFFLINE };

typedef struct {
  bool (*has_hard_realtime_requirement)(const clap_plugin_t *plugin);
  bool (*set)(const clap_plugin_t *plugin, int32_t mode);
} clap_plugin_render_t;
