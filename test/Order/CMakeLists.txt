einsum_add_unit_test(OrderTests SOURCES OrderTest.cpp LINK EinsumOrder)
