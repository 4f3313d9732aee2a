#include "einsum/Registration/Passes.h"

int main(int argc, char **argv) { return einsum::optMain(argc, argv); }
