# What `cmake --install` installs: a wheel's contents under pip, and otherwise the usual tree.

include(GNUInstallDirs)

add_custom_target(unkern_documents ALL DEPENDS man.txt bash.txt zsh.txt fish.txt)
foreach(what man bash zsh fish)
  add_custom_command(OUTPUT ${what}.txt DEPENDS unkern_cli
    COMMAND unkern_cli --generate ${what} > ${what}.txt)
endforeach()

function(install_documents data man)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  install(FILES ${here}/man.txt DESTINATION ${man}/man1 RENAME unkern.1)
  install(FILES ${here}/bash.txt DESTINATION ${data}/bash-completion/completions RENAME unkern)
  install(FILES ${here}/zsh.txt DESTINATION ${data}/zsh/site-functions RENAME _unkern)
  install(FILES ${here}/fish.txt DESTINATION ${data}/fish/vendor_completions.d RENAME unkern.fish)
endfunction()

# The command looks for these in ../libexec/unkern/cuda.
get_property(stand_in_libraries GLOBAL PROPERTY STAND_IN_LIBRARIES)

include(licences.cmake)
if(SKBUILD)
  include(wheel.cmake)
else()
  install(TARGETS unkern_cli)
  install(TARGETS ${stand_in_libraries} DESTINATION ${CMAKE_INSTALL_BINDIR}/../libexec/unkern/cuda)
  install_documents(${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_MANDIR})
  install_licences(${CMAKE_INSTALL_DOCDIR}/licenses)
  include(library.cmake)
endif()
