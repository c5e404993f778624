cmake_minimum_required(VERSION 3.16)
project(synth C CXX)

find_package(rtsan 0.1 REQUIRED)

# Code that ships needs the header alone.
add_library(synth synth.c)
target_link_libraries(synth PRIVATE rtsan::headers)

enable_testing()

# Any program is checked when rtsan-run starts it.
add_executable(play play.c)
target_link_libraries(play PRIVATE synth)
add_test(NAME play COMMAND ${RTSAN_RUN} -- $<TARGET_FILE:play>)

# A program that links the runtime checks itself.
add_executable(synth_test synth_test.cpp)
target_link_libraries(synth_test PRIVATE synth rtsan::shared)
add_test(NAME synth_test COMMAND synth_test)
