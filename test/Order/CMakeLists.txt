einsum_add_unit_test(OrderTests SOURCES OrderTest.cpp LINK EinsumOrder)

add_executable(order-bench OrderBench.cpp)
target_link_libraries(order-bench PRIVATE EinsumOrder LLVMSupport)
einsum_use_llvm(order-bench)
