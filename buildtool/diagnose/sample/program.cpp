// Uses the C++ library and its exceptions, which fail first when the wrong runtime is loaded.
#include <stdexcept>
#include <string>

int main() {
  try {
    return std::stoi("not a number") + 1;
  } catch (const std::invalid_argument&) {
    return 0;
  }
}
