file(GLOB_RECURSE shim_sources CONFIGURE_DEPENDS *.c)
list(FILTER shim_sources EXCLUDE REGEX "/shim/clock/")
# ThreadSanitizer sets limits while it starts, when no code that it watches can run yet.
if(SNAG_SANITIZE STREQUAL thread)
  list(FILTER shim_sources EXCLUDE REGEX "hooks/limit\\.c$")
endif()
add_library(snag_shim SHARED ${shim_sources})
set_target_properties(snag_shim PROPERTIES OUTPUT_NAME snag)

target_link_libraries(snag_shim PRIVATE snag_core)

# glibc 2.34 moved these functions into libc, under a version that no older one has. Linking against
# an empty likeness of their old library leaves the references with no version, which any glibc
# satisfies. The likenesses are never loaded.
function(link_as_before_2_34 name soname)
  list(TRANSFORM ARGN REPLACE ".+" "void \\0(void) {}\n" OUTPUT_VARIABLE definitions)
  string(CONCAT text ${definitions})
  file(CONFIGURE OUTPUT ${name}.c CONTENT "${text}")
  add_library(${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  set_target_properties(${name} PROPERTIES NO_SONAME ON C_VISIBILITY_PRESET default
                        EXPORT_COMPILE_COMMANDS OFF LIBRARY_OUTPUT_DIRECTORY likenesses)
  target_compile_options(${name} PRIVATE -w)
  target_link_options(${name} PRIVATE LINKER:-soname,${soname})
  add_dependencies(snag_shim ${name})
  target_link_libraries(snag_shim PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/likenesses/lib${name}.so)
endfunction()
link_as_before_2_34(old_pthread libpthread.so.0 pthread_create pthread_attr_setstacksize
                    pthread_sigmask pthread_key_create pthread_setspecific
                    __pthread_register_cancel __pthread_unregister_cancel __pthread_unwind_next)
link_as_before_2_34(old_dl libdl.so.2 dlsym dlvsym dladdr dladdr1 dlerror dlinfo)
set_target_properties(snag_shim PROPERTIES SKIP_BUILD_RPATH ON)

# Fortification would turn the hooks' own names into inline wrappers. Lazy binding and dynamic TLS
# both enter the loader, which may allocate, from wherever a hook happens to be called.
target_compile_options(snag_shim PRIVATE -U_FORTIFY_SOURCE -ftls-model=initial-exec)
target_link_options(snag_shim PRIVATE LINKER:-z,now LINKER:-Bsymbolic-functions
                    LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
target_compile_options(snag_shim PRIVATE ${SHIM_COMPILE_OPTIONS})
target_link_options(snag_shim PRIVATE ${SHIM_LINK_OPTIONS})

# What --clock preloads as well. It is built whenever libsnag.so is.
file(GLOB clock_sources CONFIGURE_DEPENDS clock/*.c)
add_library(snag_clock SHARED ${clock_sources})
set_target_properties(snag_clock PROPERTIES OUTPUT_NAME snag-clock SKIP_BUILD_RPATH ON)
target_link_libraries(snag_clock PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/likenesses/libold_dl.so)
target_compile_options(snag_clock PRIVATE -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)
target_link_options(snag_clock PRIVATE LINKER:-z,now LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
add_dependencies(snag_clock old_dl)
add_dependencies(snag_shim snag_clock)
