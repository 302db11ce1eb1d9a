# A plain install is every program with the libraries that they need, and the components `api` and
# `completion`. The installed folder can be moved to any x86-64 Linux. Further components are
# installed only by name:
#   NAME       the program likeness-NAME (`cli` for likeness), with its libraries and no others
#   unbundled  every program without libraries, for a package that gets those from conda-forge

function(likeness_install how programs)
  list(TRANSFORM programs REPLACE "^.+$" "$<TARGET_FILE:\\0>")
  install(CODE "
    set(CMAKE_OBJDUMP [[${CMAKE_PREFIX_PATH}/bin/x86_64-conda-linux-gnu-objdump]])
    set(LIKENESS_ENVIRONMENT [[${CMAKE_PREFIX_PATH}]])
    include([[${PROJECT_SOURCE_DIR}/cmake/install_programs.cmake]])
    likeness_install_${how}([[${programs}]])"
    ${ARGN})
endfunction()

get_target_property(programs programs MANUALLY_ADDED_DEPENDENCIES)
likeness_install(bundled "${programs}" COMPONENT programs)
likeness_install(unbundled "${programs}" COMPONENT unbundled EXCLUDE_FROM_ALL)

set(companions_of_store likeness likeness-parse)
set(companions_of_local likeness likeness-parse)
list(REMOVE_ITEM programs likeness-parse)
foreach(program ${programs})
  string(REGEX REPLACE "^likeness$" "cli" component ${program})
  string(REGEX REPLACE "^likeness-" "" component ${component})
  set(files ${program} ${companions_of_${component}})
  likeness_install(bundled "${files}" COMPONENT ${component} EXCLUDE_FROM_ALL)
endforeach()

install(DIRECTORY protos/likeness ${PROJECT_BINARY_DIR}/protos/imports/google
        DESTINATION share/likeness/protos COMPONENT api)
install(FILES ${PROJECT_BINARY_DIR}/protos/likeness.binpb DESTINATION share/likeness COMPONENT api)

set(scripts clients/cli/completion/likeness)
install(FILES ${scripts}.bash DESTINATION share/bash-completion/completions RENAME likeness
        COMPONENT completion)
install(FILES ${scripts}.zsh DESTINATION share/zsh/site-functions RENAME _likeness
        COMPONENT completion)
install(FILES ${scripts}.fish DESTINATION share/fish/vendor_completions.d COMPONENT completion)
