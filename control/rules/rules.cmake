# glibc keeps its base64 functions in libresolv.
target_link_libraries(snag_control PUBLIC resolv)
