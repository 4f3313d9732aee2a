einsum_tablegen(NestOps.td
  NestDialect.h.inc "-gen-dialect-decls -dialect=nest"
  NestDialect.cpp.inc "-gen-dialect-defs -dialect=nest"
  NestOps.h.inc "-gen-op-decls"
  NestOps.cpp.inc "-gen-op-defs")
