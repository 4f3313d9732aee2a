einsum_add_unit_test(LayoutTests SOURCES LayoutTest.cpp LINK EinsumLayout)
