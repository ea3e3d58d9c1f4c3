find_package(Threads REQUIRED)
target_link_libraries(snag_control PUBLIC Threads::Threads)
