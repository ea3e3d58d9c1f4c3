target_link_options(snag PRIVATE LINKER:--export-dynamic-symbol=snag_program)
