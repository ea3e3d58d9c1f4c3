file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.c)
add_compile_options(${SHIM_COMPILE_OPTIONS})
add_library(snag_core STATIC ${core_sources})

# llhttp is compiled in from the distribution's sources where it ships them, so that libsnag.so
# needs libc alone and cannot clash with a host's own copy.
find_path(LLHTTP_SOURCE_DIR llhttp.c PATHS /usr/share/llhttp)
find_path(LLHTTP_INCLUDE_DIR llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
find_path(JSMN_INCLUDE_DIR jsmn.h REQUIRED)
target_include_directories(snag_core SYSTEM PUBLIC ${LLHTTP_INCLUDE_DIR} ${JSMN_INCLUDE_DIR})
if(LLHTTP_SOURCE_DIR)
  add_library(llhttp STATIC
              ${LLHTTP_SOURCE_DIR}/llhttp.c ${LLHTTP_SOURCE_DIR}/api.c ${LLHTTP_SOURCE_DIR}/http.c)
  target_include_directories(llhttp SYSTEM PRIVATE ${LLHTTP_INCLUDE_DIR})
  target_compile_options(llhttp PRIVATE -w)
  target_link_libraries(snag_core PUBLIC llhttp)
else()
  find_library(LLHTTP_LIBRARY NAMES libllhttp.a llhttp REQUIRED)
  target_link_libraries(snag_core PUBLIC ${LLHTTP_LIBRARY})
endif()
