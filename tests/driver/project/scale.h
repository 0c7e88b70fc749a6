#pragma once

// Has `threads` threads write to four elements, and returns the last element.
int scaleFour(int threads);
