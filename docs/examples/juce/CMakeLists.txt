cmake_minimum_required(VERSION 3.22)
project(Drive VERSION 1.0.0 LANGUAGES C CXX)

find_package(JUCE CONFIG REQUIRED)
juce_add_plugin(Drive FORMATS VST3 PLUGIN_CODE Driv)
target_sources(Drive PRIVATE Drive.cpp)
set_source_files_properties(Drive.cpp PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra")
target_compile_definitions(Drive PUBLIC JUCE_WEB_BROWSER=0 JUCE_USE_CURL=0 JUCE_VST3_CAN_REPLACE_VST2=0)
target_link_libraries(Drive PRIVATE juce::juce_audio_processors)

find_program(RTSAN_RUN rtsan-run REQUIRED)
enable_testing()
add_test(NAME realtime COMMAND ${RTSAN_RUN} --allow-third-party $<TARGET_FILE:Drive_VST3>)
