#include "support/testing.hpp"

std::string xferlab::testing::source_folder() { return XFERLAB_SOURCE_DIR; }
