file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE core_headers CONFIGURE_DEPENDS *.h)

set(layout_script ${CMAKE_CURRENT_SOURCE_DIR}/shared/layout.cmake)
add_custom_command(OUTPUT layout.c DEPENDS ${layout_script} ${core_headers} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=layout.c -P ${layout_script})

add_compile_options(${SHIM_COMPILE_OPTIONS})
add_library(snag_core STATIC ${core_sources} layout.c)

find_path(JSMN_INCLUDE_DIR jsmn.h REQUIRED)
target_include_directories(snag_core SYSTEM PUBLIC ${JSMN_INCLUDE_DIR})
