einsum_tablegen(EinsumOps.td
  EinsumDialect.h.inc "-gen-dialect-decls -dialect=einsum"
  EinsumDialect.cpp.inc "-gen-dialect-defs -dialect=einsum"
  EinsumAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=einsum"
  EinsumAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=einsum"
  EinsumOps.h.inc "-gen-op-decls"
  EinsumOps.cpp.inc "-gen-op-defs")
