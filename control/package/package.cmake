# `cmake --install`, and the .deb that `cpack` makes of the same files.
configure_file(${CMAKE_CURRENT_LIST_DIR}/snag.1.in snag.1 @ONLY)

# scripts/tarball puts the libraries that the program needs there. The older tag serves theirs too.
set_target_properties(snag PROPERTIES INSTALL_RPATH $ORIGIN/../lib/snag BUILD_WITH_INSTALL_RPATH ON)
target_link_options(snag PRIVATE LINKER:--disable-new-dtags)

install(TARGETS snag RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS snag_shim snag_clock LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/snag.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/snag.bash RENAME snag
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# jsmn is compiled in, so its notice goes with the program. It is the first comment of its header.
find_file(JSMN_HEADER jsmn.h REQUIRED)
file(READ ${JSMN_HEADER} JSMN_NOTICE)
string(FIND "${JSMN_NOTICE}" "*/" notice_end)
string(SUBSTRING "${JSMN_NOTICE}" 0 ${notice_end} JSMN_NOTICE)
string(REGEX REPLACE "^/\\*|\n \\* ?" "\n" JSMN_NOTICE "${JSMN_NOTICE}")
string(STRIP "${JSMN_NOTICE}" JSMN_NOTICE)
configure_file(${CMAKE_CURRENT_LIST_DIR}/copyright.in copyright @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/for_debian.script)
set(CPACK_PACKAGE_CONTACT "snag <snag@example.org>" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
    "Preloads a library into a server or client, and delays, throttles, cuts or
rewrites its traffic by rules that can be changed while it runs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
