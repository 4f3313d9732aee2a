find_package(GTest REQUIRED)
einsum_add_subdirectories()
