// Compiles contractions, runs them, and checks, times or counts them.

#include "RunMain.h"

int main(int argc, char **argv) { return einsum::einsumRunMain(argc, argv); }
