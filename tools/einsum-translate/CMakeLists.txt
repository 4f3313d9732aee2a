einsum_add_tool(einsum-translate SOURCES einsum-translate.cpp LINK EinsumCompiler)
