# The build folder, an installed prefix and the GPU kit share one layout: the
# launcher in bin, and the package and the suites in share/einsumc.
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     einsum_bench/*.py suites/*.json suites/fusion/*.mlir)
foreach(file IN LISTS files)
  configure_file(${file} "${PROJECT_BINARY_DIR}/share/einsumc/${file}" COPYONLY)
endforeach()
configure_file(einsum-bench "${PROJECT_BINARY_DIR}/bin/einsum-bench" COPYONLY)

install(PROGRAMS einsum-bench TYPE BIN)
install(DIRECTORY einsum_bench suites
        DESTINATION "${CMAKE_INSTALL_BINDIR}/../share/einsumc"
        PATTERN __pycache__ EXCLUDE)

set(kit "${CMAKE_CURRENT_BINARY_DIR}/einsumc-kit")
set(share "${kit}/share/einsumc")
file(GLOB modules einsum_bench/*.py)

# The fusion suite calls exp, and the kit's machine may have no CUDA Toolkit.
find_program(ptxas ptxas HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
             PATH_SUFFIXES bin NO_CACHE)
file(REAL_PATH "${ptxas}" ptxas)
cmake_path(GET ptxas PARENT_PATH toolkit)
set(libdevice "${toolkit}/../nvvm/libdevice/libdevice.10.bc")
if(EXISTS "$ENV{EINSUM_LIBDEVICE}")
  set(libdevice "$ENV{EINSUM_LIBDEVICE}")
endif()
if(EXISTS "${libdevice}")
  set(add_libdevice copy "${libdevice}" "${share}/libdevice.10.bc")
else()
  set(add_libdevice echo
      "note: libdevice was not found, so the fusion suite will need EINSUM_LIBDEVICE")
endif()

add_custom_target(einsum-gpu-kit
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${kit}"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${kit}/bin" "${kit}/lib"
          "${share}/einsum_bench"
  COMMAND "${CMAKE_STRIP}" $<TARGET_FILE:einsum-run> -o "${kit}/bin/einsum-run"
  COMMAND "${CMAKE_STRIP}" $<TARGET_FILE:einsum_sim> -o "${kit}/lib/libeinsum_sim.so"
  COMMAND "${CMAKE_COMMAND}" -E copy einsum-bench "${kit}/bin"
  COMMAND "${CMAKE_COMMAND}" -E copy kit-run "${kit}/run"
  COMMAND "${CMAKE_COMMAND}" -E copy ${modules} "${share}/einsum_bench"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory suites "${share}/suites"
  COMMAND "${CMAKE_COMMAND}" -E copy
          "${PROJECT_SOURCE_DIR}/test/Suites/Inputs/pitfalls.json" "${share}/suites"
  COMMAND "${CMAKE_COMMAND}" -E ${add_libdevice}
  COMMAND "${CMAKE_COMMAND}" -E chdir "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_COMMAND}"
          -E tar czf "${PROJECT_BINARY_DIR}/einsumc-kit.tar.gz" einsumc-kit
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Packing einsumc-kit.tar.gz"
  VERBATIM)
