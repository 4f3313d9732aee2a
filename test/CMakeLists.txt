find_package(GTest REQUIRED)
einsum_add_subdirectories()

get_property(tools GLOBAL PROPERTY EINSUM_TOOLS)
get_property(unit_tests GLOBAL PROPERTY EINSUM_UNIT_TESTS)

# lit finds its suites through these files: the .mlir and .test files of this
# folder, and the GoogleTest programs.
file(CONFIGURE OUTPUT lit.site.cfg.py @ONLY CONTENT [[
config.einsum_source_dir = r"""@PROJECT_SOURCE_DIR@"""
config.einsum_build_dir = r"""@PROJECT_BINARY_DIR@"""
config.llvm_tools_dir = r"""@LLVM_TOOLS_BINARY_DIR@"""
lit_config.load_config(config, config.einsum_source_dir + "/test/lit.cfg.py")
]])
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/unittests/lit.site.cfg.py" @ONLY CONTENT [[
import os
import lit.formats
config.name = "einsumc-unit"
config.test_source_root = config.test_exec_root = os.path.dirname(__file__)
config.test_format = lit.formats.GoogleTest(".", "")
config.test_format.test_suffixes = set("@unit_tests@".split(";")) - {""}
config.environment["EINSUM_SIM_STRICT"] = "1"
]])

set(suites "${CMAKE_CURRENT_BINARY_DIR}" "${PROJECT_BINARY_DIR}/unittests")
find_program(EINSUM_LIT NAMES lit llvm-lit HINTS "${LLVM_TOOLS_BINARY_DIR}")
add_custom_target(check-einsum
  COMMAND "${CMAKE_COMMAND}" "-DLIT=${EINSUM_LIT}" "-DSUITES=${suites}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/RunLit.cmake"
  COMMENT "Running the lit and unit tests"
  USES_TERMINAL VERBATIM)
add_dependencies(check-einsum ${tools} ${unit_tests})
