einsum_add_tool(einsum-run SOURCES einsum-run.cpp LINK EinsumRun)
add_dependencies(einsum-run einsum_sim)
