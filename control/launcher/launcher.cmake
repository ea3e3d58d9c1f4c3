# An installed binary finds its library by this relative path, so the prefix can move.
file(RELATIVE_PATH library_from_binary ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/library.c PROPERTIES
                            COMPILE_DEFINITIONS SNAG_LIBRARY_FROM_BINARY="${library_from_binary}")
