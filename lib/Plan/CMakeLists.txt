find_library(EINSUM_STATIC_ZLIB libz.a)
if(NOT EINSUM_STATIC_ZLIB)
  message(FATAL_ERROR "einsumc needs libz.a. Install zlib1g-dev on Debian or "
                      "Ubuntu, or zlib-static on Fedora.")
endif()

einsum_add_library(EinsumPlan
  SOURCES
    Expr.cpp
    Fit.cpp
    Launch.cpp
    Plan.cpp
    Serialize.cpp
    Step.cpp
    StepMigration.cpp
    Verify.cpp
    Walk.cpp
  LINK
    "${EINSUM_STATIC_ZLIB}"
)

# Each launch interprets expressions. Comparisons choose
# among their few cases much faster than jumps through a table.
set_source_files_properties(Expr.cpp PROPERTIES COMPILE_OPTIONS -fno-jump-tables)
# Every application holds these, and runs them once for each package.
set_source_files_properties(Serialize.cpp Verify.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
