einsum_add_library(EinsumReductions IR
  SOURCES MatchSearch.cpp Reductions.cpp RunningValues.cpp Search.cpp SplitSearches.cpp
  LINK EinsumDialect MLIRArithDialect MLIRComplexDialect MLIRLinalgDialect
       MLIRMathDialect MLIRTensorDialect)
