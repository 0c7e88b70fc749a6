// A user's test suite, in which two tests make the same bad access.
#include <cudamem_gtest.h>

extern "C" void fillFour(int threads);

TEST(Fill, First) { fillFour(4); }
TEST(Fill, Overflows) { fillFour(5); }
TEST(Fill, Between) { fillFour(3); }
TEST(Fill, OverflowsAgain) { fillFour(5); }
TEST(Fill, Last) { fillFour(4); }
