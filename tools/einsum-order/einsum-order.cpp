#include "einsum/Drivers/Drivers.h"

int main(int argc, char **argv) { return einsum::einsumOrderMain(argc, argv); }
