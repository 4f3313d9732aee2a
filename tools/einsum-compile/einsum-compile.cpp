#include "einsum/Compiler/CommandLine.h"

int main(int argc, char **argv) {
  return einsum::einsumCompileMain(argc, argv);
}
