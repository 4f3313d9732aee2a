cmake_minimum_required(VERSION 3.24)
project(lower LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)

find_package(Einsumc REQUIRED COMPONENTS MLIR)
add_executable(lower lower.cpp)
target_link_libraries(lower PRIVATE Einsumc::EinsumRegistration MLIRParser)
target_link_options(lower PRIVATE -fuse-ld=lld LINKER:--gc-sections)
