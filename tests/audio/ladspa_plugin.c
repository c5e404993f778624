// Many plugins that share their functions. Their descriptors are built at run time inside a larger
// structure and freed at unload or, with ONE_BUFFER, are all returned in the same place.
#include "fixture.h"
#include <ladspa.h>

enum { PLUGINS = 300, GUILTY = 123, GUILTY_WHEN_ADDING = 200, MAGIC = 0x5eed };

typedef struct {
  LADSPA_Descriptor base;
  int magic;
  char label[32];
} Derived;

typedef struct {
  const LADSPA_Descriptor *descriptor;
  unsigned long index;
  int warm;
} Instance;

static LADSPA_Handle instantiate(const LADSPA_Descriptor *descriptor, unsigned long rate) {
  CHECK(((const Derived *)descriptor)->magic == MAGIC);
  CHECK(descriptor == ladspa_descriptor(descriptor->UniqueID));
  if (rate == 0) return NULL;
  Instance *instance = malloc(sizeof *instance);
  *instance = (Instance){descriptor, descriptor->UniqueID, 0};
  return instance;
}

static void activate(LADSPA_Handle handle) { ((Instance *)handle)->descriptor->run(handle, 1); }

static void run(LADSPA_Handle handle, unsigned long frames) {
  Instance *instance = handle;
  if (!instance->warm++) MUST_NOT_BE_REPORTED();
  else if (instance->index == GUILTY && frames == 480) MUST_BE_REPORTED();
}

static void run_adding(LADSPA_Handle handle, unsigned long frames) {
  if (((Instance *)handle)->index == GUILTY_WHEN_ADDING && frames == 480) MUST_ALSO_BE_REPORTED();
}

static Derived *descriptors[PLUGINS];

const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) {
  if (index >= PLUGINS) return NULL;
#ifdef ONE_BUFFER
  Derived **place = &descriptors[0];
#else
  Derived **place = &descriptors[index];
#endif
  if (!*place) {
    *place = calloc(1, sizeof **place);
    (*place)->magic = MAGIC;
    (*place)->base = (LADSPA_Descriptor){.Label = (*place)->label,
                                         .instantiate = instantiate,
                                         .activate = activate,
                                         .run = run,
                                         .cleanup = free};
  }
  (*place)->base.UniqueID = index;
  (*place)->base.run_adding = index % 2 ? NULL : run_adding;
  snprintf((*place)->label, sizeof(*place)->label, "plugin%lu", index);
  return &(*place)->base;
}

__attribute__((destructor)) static void unload(void) {
  for (int index = 0; index < PLUGINS; index++)
    if (descriptors[index]) free((void *)ladspa_descriptor(index));
}
