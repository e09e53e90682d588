# The command goes into the wheel as itself, since a Python launcher would be most of its running
# time. Zydis goes where the command looks first. A wheel holds no links, so it takes the soname.
set_target_properties(unkern_cli PROPERTIES INSTALL_RPATH $ORIGIN/../libexec/unkern)
install(TARGETS unkern_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(FILES ${ZYDIS_FILE} DESTINATION ${SKBUILD_DATA_DIR}/libexec/unkern RENAME ${ZYDIS_NAME})
install(TARGETS ${stand_in_libraries} DESTINATION ${SKBUILD_DATA_DIR}/libexec/unkern/cuda)
install(TARGETS unkern_python DESTINATION ${SKBUILD_PLATLIB_DIR}/unkern)

install_documents(${SKBUILD_DATA_DIR}/share ${SKBUILD_DATA_DIR}/share/man)
install_licences(${SKBUILD_METADATA_DIR}/licenses)
install_nanobind_licences(${SKBUILD_METADATA_DIR}/licenses)
