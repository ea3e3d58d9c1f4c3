# Writes FILES, which lie under FOLDER, to OUTPUT as the C table `dashboard_assets`.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

set(arrays "")
set(rows "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path ${FOLDER} ${file})
  get_filename_component(extension ${file} LAST_EXT)
  string(MAKE_C_IDENTIFIER "file_${path}" name)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char ${name}[] = {${bytes}};\n")
  string(APPEND rows "    {\"/${path}\", \"${type${extension}}\", ${name}, sizeof ${name}},\n")
endforeach()

file(WRITE ${OUTPUT}
     "#include \"control/dashboard/assets.h\"\n\n${arrays}\n"
     "const struct dashboard_asset dashboard_assets[] = {\n${rows}    {0},\n};\n")
