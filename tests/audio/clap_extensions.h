// The extensions that Debian's CLAP headers leave out.
#pragma once

#include <clap/plugin.h>

#define CLAP_EXT_RENDER "clap.render"
enum { CLAP_RENDER_REALTIME, CLAP_RENDER_OFFLINE };

typedef struct {
  bool (*has_hard_realtime_requirement)(const clap_plugin_t *plugin);
  bool (*set)(const clap_plugin_t *plugin, int32_t mode);
} clap_plugin_render_t;

#define CLAP_EXT_THREAD_POOL "clap.thread-pool"

typedef struct {
  void (*exec)(const clap_plugin_t *plugin, uint32_t task);
} clap_plugin_thread_pool_t;

typedef struct {
  bool (*request_exec)(const clap_host_t *host, uint32_t tasks);
} clap_host_thread_pool_t;
