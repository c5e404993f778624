// Violations on as many distinct stacks as are wanted.
#pragma once

#include "bench.h"

NOINLINE static void malloc_free(void) {
  void *block = malloc(48);
  KEEP(block);
  free(block);
}

// Allocates `depth` frames down. Each bit of `path` picks a function, so a path is a stack.
static void left(int depth, unsigned path), right(int depth, unsigned path);
static void (*volatile const turns[2])(int, unsigned) = {left, right};

NOINLINE static void left(int depth, unsigned path) {
  depth ? turns[path & 1](depth - 1, path >> 1) : malloc_free();
  KEEP(0);
}

NOINLINE static void right(int depth, unsigned path) {
  depth ? turns[path & 1](depth - 1, path >> 1) : malloc_free();
  KEEP(1);
}
