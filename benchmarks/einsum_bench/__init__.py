"""The benchmark suites beside the peers. Only the peers need other packages."""
