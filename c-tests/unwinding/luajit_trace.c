// A Lua script does I/O from a compiled trace, whose unwind data libgcc cannot follow.
// Compiler: clang
// Processor: x86_64
// Link: -lluajit-5.1
// Reports: fflush
// Output: done
#include <luajit-2.1/lauxlib.h>
#include <luajit-2.1/lualib.h>
#include "hooks.h"

int main(void) {
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  (void)luaL_dostring(lua, "function process() for i = 1, 100 do io.flush() end end");
  for (int block = 0; block < 600; block++) {
    if (block >= 300) __rtsan_realtime_enter();
    lua_getglobal(lua, "process");
    lua_call(lua, 0, 0);
    if (block >= 300) __rtsan_realtime_exit();
  }
  puts("done");
}
