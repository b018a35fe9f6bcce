#pragma once

#include "gpt2/model/backend.h"

namespace gpt2 {

// Names the back end's work for a profiler while it lives.
class Scope {
 public:
  Scope(Backend& backend, const char* name) : backend_(backend) { backend.begin_scope(name); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { backend_.end_scope(); }

 private:
  Backend& backend_;
};

// Runs one operation in a scope of its own.
template <typename Op>
void run(Backend& backend, const char* name, void (Backend::*operation)(const Op&), const Op& op) {
  const Scope scope(backend, name);
  (backend.*operation)(op);
}

}  // namespace gpt2
