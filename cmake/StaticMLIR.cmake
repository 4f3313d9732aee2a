# Makes MLIR's and LLVM's imported static libraries link without libLLVM.so.
#
# Static programs start in milliseconds and run on machines that have no LLVM.
# Distributions make each static MLIR library depend on the shared LLVM, which
# would register every command-line option twice, and make LLVMSupport depend
# on z3 and zstd targets that they do not ship.

foreach(library IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(REMOVE_ITEM links LLVM "$<LINK_ONLY:LLVM>")
    list(APPEND links LLVMSupport)
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()

set(support_links rt dl m LLVMDemangle)
if(LLVM_ENABLE_ZLIB)
  find_library(EINSUM_ZLIB NAMES libz.a z REQUIRED)
  list(APPEND support_links "${EINSUM_ZLIB}")
endif()
if(LLVM_ENABLE_ZSTD)
  find_library(EINSUM_ZSTD NAMES libzstd.a zstd REQUIRED)
  list(APPEND support_links "${EINSUM_ZSTD}")
endif()
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_links}")

# The parts of LLVM that these libraries reached through libLLVM.so.
set_property(TARGET MLIRLLVMDialect APPEND PROPERTY INTERFACE_LINK_LIBRARIES
             LLVMAsmParser LLVMBinaryFormat LLVMCore)
set_property(TARGET MLIRRemarkStreamer APPEND PROPERTY INTERFACE_LINK_LIBRARIES
             LLVMRemarks)
