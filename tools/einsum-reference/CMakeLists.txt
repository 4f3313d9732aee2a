# `ninja einsum-reference` writes the op and pass references, from the TableGen
# files, to docs/reference in the build folder.

set(root "${PROJECT_SOURCE_DIR}/include")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${root}/*.td")
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)

# Appends to `pages` the page `name`, which mlir-tblgen makes, with the remaining
# arguments, from the files that match `pattern`.
function(einsum_reference_page name pattern)
  set(lines ${sources})
  list(FILTER lines INCLUDE REGEX "${pattern}")
  list(TRANSFORM lines REPLACE "^.*/include/(einsum/.*)$" "include \"\\1\"\n")
  string(JOIN "" text ${lines})
  set(input "${CMAKE_CURRENT_BINARY_DIR}/${name}.td")
  set(page "${PROJECT_BINARY_DIR}/docs/reference/${name}.md")
  file(CONFIGURE OUTPUT "${input}" CONTENT "${text}")
  add_custom_command(OUTPUT "${page}"
    COMMAND "${MLIR_TABLEGEN_EXE}" ${ARGN} "-I${root}" ${includes} "${input}" -o "${page}"
    DEPENDS "${input}" ${sources} VERBATIM)
  set(pages ${pages} "${page}" PARENT_SCOPE)
endfunction()

set(pages "")
einsum_reference_page(einsum-ops "/Einsum/IR/[A-Za-z]+Ops\\.td$" -gen-dialect-doc -dialect=einsum)
einsum_reference_page(tile-ops "/Tile/IR/[A-Za-z]+Ops\\.td$" -gen-dialect-doc -dialect=tile)
einsum_reference_page(passes "/Passes\\.td$" -gen-pass-doc)
add_custom_target(einsum-reference DEPENDS ${pages})
