file(GLOB_RECURSE shim_sources CONFIGURE_DEPENDS *.c)
# ThreadSanitizer sets limits while it starts, when no code that it watches can run yet.
if(SNAG_SANITIZE STREQUAL thread)
  list(FILTER shim_sources EXCLUDE REGEX "hooks/limit\\.c$")
endif()
add_library(snag_shim SHARED ${shim_sources})
set_target_properties(snag_shim PROPERTIES OUTPUT_NAME snag)

find_package(Threads REQUIRED)
target_link_libraries(snag_shim PRIVATE snag_core Threads::Threads ${CMAKE_DL_LIBS})

# Fortification would turn the hooks' own names into inline wrappers. Lazy binding and dynamic TLS
# both enter the loader, which may allocate, from wherever a hook happens to be called.
target_compile_options(snag_shim PRIVATE -U_FORTIFY_SOURCE -ftls-model=initial-exec)
target_link_options(snag_shim PRIVATE LINKER:-z,now LINKER:-Bsymbolic-functions
                    LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
target_compile_options(snag_shim PRIVATE ${SHIM_COMPILE_OPTIONS})
target_link_options(snag_shim PRIVATE ${SHIM_LINK_OPTIONS})
