target_link_options(snag PRIVATE LINKER:--export-dynamic-symbol=snag_program)

# Later versions of nghttp2, and Debian's patches, bring limits that are not the relay's to set.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::CONTROL_LIBRARIES)
check_symbol_exists(nghttp2_option_set_stream_reset_rate_limit nghttp2/nghttp2.h
                    HAVE_RESET_RATE_LIMIT)
check_symbol_exists(nghttp2_option_set_max_continuations nghttp2/nghttp2.h HAVE_MAX_CONTINUATIONS)
foreach(feature HAVE_RESET_RATE_LIMIT HAVE_MAX_CONTINUATIONS)
  if(${feature})
    target_compile_definitions(snag_control PRIVATE ${feature})
  endif()
endforeach()
