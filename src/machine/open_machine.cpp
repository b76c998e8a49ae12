#include "machine/open_machine.hpp"

#include "machine/local_machine.hpp"

namespace xferlab {

std::unique_ptr<Machine> open_machine(const std::string& name) {
  if (name == "local") return open_local_machine();
  throw InputError("there is no machine '" + name + "'" + suggestion(name, {"local"}));
}

}  // namespace xferlab
