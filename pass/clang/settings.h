// What the driver, or a developer, tells the plugin. Nothing else reads the environment.
#pragma once

#include "host/host_options.h"
#include "ir/options.h"

namespace cudamem::pass {

struct Settings {
  DeviceOptions device;
  HostOptions host;
  std::string ptxasOptionsFile;  // Empty if the plugin has no say.
  // The project is written for nvcc, and some of its objects may be nvcc's.
  bool standsInForNvcc = false;
  bool hasStaticTemplateStubs = false;  // As nvcc's -static-global-template-stub.
};

Settings settingsFromEnvironment();

}  // namespace cudamem::pass
