einsum_add_tool(einsum-compile SOURCES einsum-compile.cpp LINK EinsumCompiler)
