# The command goes into the wheel as itself, since a Python launcher would be most of its running
# time. It and the module each bring the shared libraries that not every Linux has.

function(install_with_libraries target kind destination libraries rpath)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH ${rpath})
  install(TARGETS ${target} DESTINATION ${destination})
  install(CODE "
    file(GET_RUNTIME_DEPENDENCIES ${kind} [[$<TARGET_FILE:${target}>]]
      RESOLVED_DEPENDENCIES_VAR needed
      PRE_EXCLUDE_REGEXES ^ld-linux [[^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so]])
    foreach(library IN LISTS needed)
      # A wheel holds no links, so each is copied under the name that the loader asks for.
      cmake_path(GET library FILENAME name)
      file(REAL_PATH \${library} library)
      file(INSTALL DESTINATION [[${libraries}]] TYPE FILE RENAME \${name} FILES \${library})
    endforeach()")
endfunction()

install_with_libraries(unkern_cli EXECUTABLES ${SKBUILD_SCRIPTS_DIR}
  ${SKBUILD_DATA_DIR}/libexec/unkern $ORIGIN/../libexec/unkern)
install_with_libraries(unkern_python MODULES ${SKBUILD_PLATLIB_DIR}/unkern
  ${SKBUILD_PLATLIB_DIR}/unkern $ORIGIN)

install_documents(${SKBUILD_DATA_DIR}/share ${SKBUILD_DATA_DIR}/share/man)
install_licences(${SKBUILD_METADATA_DIR}/licenses)
install_nanobind_licences(${SKBUILD_METADATA_DIR}/licenses)
