// A program with its own libstdc++ and its own allocator, which takes strings and exceptions from the library.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <xferlab/xferlab.hpp>

namespace xl = xferlab::api;

namespace {
constexpr std::size_t kHeader = 16;  // so that freeing another allocator's memory crashes
}

void* operator new(std::size_t bytes) { return static_cast<char*>(std::malloc(bytes + kHeader)) + kHeader; }
void operator delete(void* memory) noexcept {
  if (memory != nullptr) std::free(static_cast<char*>(memory) - kHeader);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

int main() {
  const xl::Plan plan(xl::Description::load("all-gather").set("size", "1MiB"), "mi300x");
  std::cout << plan.case_ids().front() << '\n';
  try {
    xl::Description::load("no-such-preset");
  } catch (const std::runtime_error& error) {
    std::cout << "caught " << static_cast<int>(dynamic_cast<const xl::Error&>(error).outcome()) << '\n';
  }
  std::cout << "in flight " << std::uncaught_exceptions() << '\n';
}
