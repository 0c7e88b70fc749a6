// Decides whether a run also checks code that was built without the flag.
#pragma once

#include <map>
#include <string>

namespace cudamem::tools {

struct Route {
  std::string description;  // For the run's first line.
  std::map<std::string, std::string> environment;
  bool seesEveryLaunch = false;
};

// Throws Error if our own files are missing.
Route chooseRoute(bool mayRewrite);

}  // namespace cudamem::tools
