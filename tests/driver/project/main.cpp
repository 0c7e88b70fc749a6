#include <cstdlib>

#include "scale.h"

int main(int argc, char** argv) { return argc == 2 && scaleFour(std::atoi(argv[1])) == 9 ? 0 : 1; }
