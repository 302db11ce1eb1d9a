# Runs at install time: copies programs, and what they need of the environment that built them.
cmake_policy(VERSION 4.3)

# The libraries that the given EXECUTABLES and MODULES link, but for the system's C library and
# its GPU's driver.
function(likeness_linked_libraries result environment)
  file(GET_RUNTIME_DEPENDENCIES ${ARGN} RESOLVED_DEPENDENCIES_VAR libraries
       DIRECTORIES ${environment}/lib
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util|cuda)\\.so")
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()

# They find their libraries in `libraries`, a folder of the prefix.
function(likeness_copy_programs programs libraries)
  file(INSTALL ${programs} DESTINATION ${CMAKE_INSTALL_PREFIX}/bin TYPE EXECUTABLE)
  foreach(program ${programs})
    cmake_path(GET program FILENAME name)
    # The environment's compiler writes its own path in, which INSTALL_RPATH would leave there.
    file(RPATH_SET FILE $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/${name}
         NEW_RPATH "$ORIGIN/../${libraries}")
  endforeach()
endfunction()

function(likeness_install_unbundled programs)
  likeness_copy_programs("${programs}" lib)
endfunction()

# The libraries get a folder of their own, since in /usr/local/lib they would replace the system's.
function(likeness_install_bundled programs)
  set(prefix ${CMAKE_INSTALL_PREFIX})
  set(environment ${LIKENESS_ENVIRONMENT})
  likeness_copy_programs("${programs}" lib/likeness)

  likeness_linked_libraries(libraries ${environment} EXECUTABLES ${programs})
  if(libraries MATCHES "/libvips\\.so") # It loads its BMP reader at run time.
    file(GLOB module ${environment}/lib/vips-modules-*/vips-magick.so)
    cmake_path(GET module PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    file(INSTALL ${module} DESTINATION ${prefix}/lib/likeness/${folder})
    likeness_linked_libraries(libraries ${environment} EXECUTABLES ${programs} MODULES ${module})
  endif()
  if(libraries MATCHES "/libmkl_core\\.so") # It loads the kernels that suit the processor.
    foreach(kind def mc3 avx2 avx512 vml_*)
      file(GLOB kernels ${environment}/lib/libmkl_${kind}.so.*)
      list(APPEND libraries ${kernels})
    endforeach()
  endif()
  if(libraries MATCHES "/libtorch_cuda\\.so") # It loads these when it first needs them.
    foreach(kind caffe2_nvrtc.so cudnn_*.so.* nvrtc*.so.*)
      file(GLOB parts ${environment}/lib/lib${kind})
      list(APPEND libraries ${parts})
    endforeach()
  endif()
  file(INSTALL ${libraries} DESTINATION ${prefix}/lib/likeness FOLLOW_SYMLINK_CHAIN)

  # The libraries' own defaults name the environment. See common/system/installation.h.
  file(INSTALL ${environment}/ssl/openssl.cnf ${environment}/ssl/cacert.pem
       DESTINATION ${prefix}/lib/likeness)
endfunction()
