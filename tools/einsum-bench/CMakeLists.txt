# The launcher's package and suites are in the folder `benchmarks`.
configure_file(einsum-bench "${PROJECT_BINARY_DIR}/bin/einsum-bench" COPYONLY)
install(PROGRAMS einsum-bench TYPE BIN)
