install(FILES gdb/ilmap-gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/ilmap)
