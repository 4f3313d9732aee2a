# The project's kinds of target.

# Every generated header. Libraries that use IR wait for it.
add_custom_target(einsum-headers)

# Settings for code that includes LLVM's or MLIR's headers.
function(einsum_use_llvm target)
  target_include_directories(${target} SYSTEM PUBLIC
    "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS}>"
    "$<BUILD_INTERFACE:${MLIR_INCLUDE_DIRS}>")
  target_compile_options(${target} PRIVATE -fno-exceptions)
  if(NOT LLVM_ENABLE_RTTI)
    target_compile_options(${target} PRIVATE -fno-rtti)
  endif()
endfunction()

# Passes spend their time inside MLIR and LLVM, so -O1 costs them little and
# keeps a cold build short.
function(einsum_use_ir_flags target)
  einsum_use_llvm(${target})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>
                         "SHELL:-Xclang -fno-pch-timestamp")
endfunction()

# einsum_add_precompiled_header(Name <header>...)
#
# Nothing that ccache hashes names the checkout, so that checkouts share its
# entries: the headers are not the project's, the compiler is given only their
# precompiled form, and a checksum stands for that.
set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/Precompiled.cpp" CONTENT "")
function(einsum_add_precompiled_header name)
  add_library(${name} OBJECT "${PROJECT_BINARY_DIR}/Precompiled.cpp")
  target_precompile_headers(${name} PRIVATE ${ARGN})
  file(TIMESTAMP "${MLIR_DIR}/MLIRConfig.cmake" mlir_time UTC)
  file(CONFIGURE
    OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/cmake_pch.hxx.pch.sum"
    CONTENT "${ARGN} ${LLVM_PACKAGE_VERSION} ${MLIR_DIR} ${mlir_time}\n")
endfunction()

# The upstream headers that most passes need.
einsum_add_precompiled_header(EinsumPrecompiled
  <mlir/Dialect/Affine/IR/AffineOps.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Complex/IR/Complex.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/IRMapping.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>)
einsum_use_ir_flags(EinsumPrecompiled)

# einsum_add_library(Name [IR | LLVM] SOURCES ... [LINK ...])
#
# A static library. IR: it includes MLIR. LLVM: it uses LLVM's support library
# alone. Neither: it is plain C++ and links no LLVM.
function(einsum_add_library name)
  cmake_parse_arguments(ARG "IR;LLVM" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(ARG_IR)
    einsum_use_ir_flags(${name})
    target_precompile_headers(${name} REUSE_FROM EinsumPrecompiled)
    add_dependencies(${name} einsum-headers)
  elseif(ARG_LLVM)
    einsum_use_llvm(${name})
    target_link_libraries(${name} PUBLIC LLVMSupport)
  endif()
  set_property(GLOBAL APPEND PROPERTY EINSUM_LIBRARIES ${name})
endfunction()

# einsum_add_tool(name SOURCES ... LINK ...): a program in build/bin.
function(einsum_add_tool name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  einsum_use_llvm(${name})
  set_property(GLOBAL APPEND PROPERTY EINSUM_TOOLS ${name})
endfunction()

# einsum_add_unit_test(Name SOURCES ... LINK ...): a GoogleTest program in
# build/unittests.
function(einsum_add_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} GTest::gtest_main)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/unittests")
  set_property(GLOBAL APPEND PROPERTY EINSUM_UNIT_TESTS ${name})
endfunction()

# einsum_tablegen(File.td Output.inc "-gen-... flags" [Output.inc "flags"]...)
function(einsum_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  set(includes "-I${PROJECT_SOURCE_DIR}/include")
  foreach(folder IN LISTS MLIR_INCLUDE_DIRS)
    list(APPEND includes "-I${folder}")
  endforeach()
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs output flags)
    separate_arguments(flags UNIX_COMMAND "${flags}")
    mlir_tablegen(${output} ${flags} ${includes})
  endwhile()
  file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}/include"
       "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
  string(MAKE_C_IDENTIFIER "${name}" name)
  add_custom_target(${name} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(einsum-headers ${name})
endfunction()

# Adds every folder below this one that has a CMakeLists.txt, at any depth.
function(einsum_add_subdirectories)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
       "${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt")
  list(FILTER lists EXCLUDE REGEX "(^|/)Inputs/")
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    if(folder)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()
