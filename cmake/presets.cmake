# Builds presets/*.yaml and data/hardware.yaml into the program.
file(GLOB preset_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/presets/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${preset_files})
set(entries "")
foreach(file IN LISTS preset_files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(APPEND entries "    {\"${name}\", R\"preset(${text})preset\"},\n")
endforeach()

set(hardware_file ${PROJECT_SOURCE_DIR}/data/hardware.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${hardware_file})
file(READ ${hardware_file} hardware)

set(XFERLAB_PRESET_SOURCE ${PROJECT_BINARY_DIR}/generated/preset_texts.cpp)
file(CONFIGURE OUTPUT ${XFERLAB_PRESET_SOURCE} @ONLY CONTENT [[
#include "parser/hardware.hpp"
#include "parser/presets.hpp"

std::string_view xferlab::parser::hardware_text() { return R"hardware(@hardware@)hardware"; }

std::span<const xferlab::parser::Preset> xferlab::parser::all_presets() {
  static constexpr Preset kPresets[] = {
@entries@  };
  return kPresets;
}
]])
