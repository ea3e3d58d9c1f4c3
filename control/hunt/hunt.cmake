# page.c holds the script that runs in the pages of a journey.
set(probe_script ${CMAKE_CURRENT_LIST_DIR}/journeys/probe.js)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/journeys/page.c PROPERTIES
                            OBJECT_DEPENDS ${probe_script}
                            COMPILE_DEFINITIONS PROBE_SCRIPT_PATH="${probe_script}")
