pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB support_sources CONFIGURE_DEPENDS unit/support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC snag_core $<TARGET_NAME_IF_EXISTS:snag_control>)
target_compile_definitions(test_support PUBLIC SNAG_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# The shim's lowest layer has no hooks, so tests can link it.
file(GLOB runtime_sources CONFIGURE_DEPENDS ../shim/runtime/*.c)
add_library(shim_runtime STATIC ${runtime_sources})
target_link_libraries(shim_runtime PUBLIC ${CMAKE_DL_LIBS})
target_link_libraries(test_support PUBLIC shim_runtime)

# Each file that matches `pattern` becomes a program of its name, linked with the other arguments.
function(add_programs pattern names_variable)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  set(names)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    list(APPEND names ${name})
  endforeach()
  set(${names_variable} ${names} PARENT_SCOPE)
endfunction()

add_programs(unit/test_*.c unit_tests test_support PkgConfig::CMOCKA Threads::Threads)
foreach(name ${unit_tests})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_custom_target(unit_tests)
if(unit_tests)
  add_dependencies(unit_tests ${unit_tests})
endif()

# Small hosts that pytest runs under the shim, and drivers that it feeds.
add_programs(programs/*.c programs Threads::Threads)
add_programs(drivers/*.c drivers test_support)

if(SNAG_FUZZ)
  add_programs(fuzz/fuzz_*.c fuzzers test_support -fsanitize=fuzzer)
  add_custom_target(fuzzers)
  add_dependencies(fuzzers ${fuzzers})
endif()

# fuzz_reader compares snag's framing with llhttp's. Debian 12 ships its sources, and 13 a library.
if(SNAG_FUZZ)
  find_path(LLHTTP_INCLUDE_DIR llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
  find_library(LLHTTP_LIBRARY llhttp)
  target_include_directories(fuzz_reader SYSTEM PRIVATE ${LLHTTP_INCLUDE_DIR})
  if(LLHTTP_LIBRARY)
    target_link_libraries(fuzz_reader PRIVATE ${LLHTTP_LIBRARY})
  else()
    file(GLOB llhttp_sources /usr/share/llhttp/*.c)
    set_source_files_properties(${llhttp_sources} PROPERTIES
                                COMPILE_OPTIONS "-w;-fno-sanitize=undefined")
    target_sources(fuzz_reader PRIVATE ${llhttp_sources})
  endif()
endif()
