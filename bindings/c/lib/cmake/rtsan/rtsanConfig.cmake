# find_package(rtsan) defines:
#
#   rtsan::headers   rtsan.h alone: the program is checked only under rtsan-run
#   rtsan::shared    rtsan.h and librtsan.so: it is always checked
#   rtsan::static    rtsan.h and librtsan.a, for executables
#   RTSAN_RUN        the path of rtsan-run, from this prefix or else from PATH

# Through any symbolic link, such as /lib to /usr/lib.
get_filename_component(_rtsan_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rtsan_prefix "${_rtsan_prefix}/../../.." ABSOLUTE)

if(NOT TARGET rtsan::headers)
  add_library(rtsan::headers INTERFACE IMPORTED)
  set_target_properties(rtsan::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_rtsan_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")

  add_library(rtsan::shared SHARED IMPORTED)
  set_target_properties(rtsan::shared PROPERTIES
    IMPORTED_LOCATION "${_rtsan_prefix}/lib/librtsan.so"
    IMPORTED_SONAME librtsan.so
    INTERFACE_LINK_LIBRARIES rtsan::headers)

  # A host's plugins need the hooks exported, even if the host itself marks nothing.
  add_library(rtsan::static STATIC IMPORTED)
  set_target_properties(rtsan::static PROPERTIES
    IMPORTED_LOCATION "${_rtsan_prefix}/lib/librtsan.a"
    INTERFACE_LINK_LIBRARIES "rtsan::headers;pthread;m"
    INTERFACE_LINK_OPTIONS
      "LINKER:--undefined=__rtsan_realtime_enter;LINKER:--export-dynamic-symbol=__rtsan_*")
endif()

find_program(RTSAN_RUN rtsan-run PATHS "${_rtsan_prefix}/bin" NO_DEFAULT_PATH)
find_program(RTSAN_RUN rtsan-run DOC "The command that runs a program under the sanitizer")

unset(_rtsan_prefix)
