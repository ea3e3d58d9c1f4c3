# Compiles the files of dashboard/ into snag_control.
set(dashboard_folder ${PROJECT_SOURCE_DIR}/dashboard)
set(dashboard_source ${CMAKE_CURRENT_BINARY_DIR}/dashboard_assets.c)
set(dashboard_script ${CMAKE_CURRENT_LIST_DIR}/generate/embed.cmake)
file(GLOB_RECURSE dashboard_files CONFIGURE_DEPENDS
     ${dashboard_folder}/*.html ${dashboard_folder}/*.css
     ${dashboard_folder}/*.js ${dashboard_folder}/*.svg)

add_custom_command(
  OUTPUT ${dashboard_source}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${dashboard_folder} "-DFILES=${dashboard_files}"
          -DOUTPUT=${dashboard_source} -P ${dashboard_script}
  DEPENDS ${dashboard_files} ${dashboard_script}
  COMMENT "Embedding the dashboard"
  VERBATIM)
target_sources(snag_control PRIVATE ${dashboard_source})
