# Runs LIT on SUITES, and ends with one line of counts.

if(NOT LIT)
  message(FATAL_ERROR "lit was not found. Install llvm-22-tools, or set EINSUM_LIT.")
endif()
execute_process(COMMAND "${LIT}" --succinct --verbose --no-progress-bar ${SUITES}
                RESULT_VARIABLE status OUTPUT_VARIABLE log ECHO_OUTPUT_VARIABLE)

# Adds up the lines of lit's summary that have one of these headings.
function(count_tests result headings)
  set(sum 0)
  string(REGEX MATCHALL "\n  (${headings}) *: +[0-9]+ \\(" lines "${log}")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "[0-9]+" number "${line}")
    math(EXPR sum "${sum} + ${number}")
  endforeach()
  set(${result} ${sum} PARENT_SCOPE)
endfunction()

count_tests(passed "Passed|Expectedly Failed")
count_tests(failed "Failed|Unresolved|Timed Out|Unexpectedly Passed")
count_tests(skipped "Skipped|Unsupported")
set(summary "check-einsum: ${passed} passed, ${failed} failed, ${skipped} skipped")
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${summary}")
endif()
execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "${summary}")
