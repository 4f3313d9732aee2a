einsum_add_tool(einsum-order SOURCES einsum-order.cpp LINK EinsumOrderMain)
