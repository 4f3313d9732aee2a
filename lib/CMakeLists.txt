einsum_add_subdirectories()
