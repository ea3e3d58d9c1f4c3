pkg_check_modules(CONTROL_LIBRARIES REQUIRED IMPORTED_TARGET libevent jansson>=2.14 inih libmd
                  openssl>=3.0 libnghttp2 yaml-0.1 libpcre2-8)

# Everything but main(), so that unit tests and fuzz targets can link it.
file(GLOB_RECURSE control_sources CONFIGURE_DEPENDS */*.c)
list(FILTER control_sources EXCLUDE REGEX "/control/main\\.c$")
if(control_sources)
  add_library(snag_control STATIC ${control_sources})
  target_link_libraries(snag_control PUBLIC snag_core PkgConfig::CONTROL_LIBRARIES m)
endif()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
  add_executable(snag main.c)
  target_link_libraries(snag PRIVATE snag_control)
endif()

# A subfolder adds its own build steps in a .cmake file.
file(GLOB control_steps CONFIGURE_DEPENDS */*.cmake)
foreach(step ${control_steps})
  include(${step})
endforeach()
