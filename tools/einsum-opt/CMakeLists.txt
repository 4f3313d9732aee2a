einsum_add_tool(einsum-opt SOURCES einsum-opt.cpp LINK EinsumRegistration)
