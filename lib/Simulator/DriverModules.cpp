//===- DriverModules.cpp - Loading modules --------------------------------===//

#include "Driver.h"

#include <algorithm>
#include <cstdio>
#include <utility>

namespace einsum::sim {

static bool isMachineCode(const void *image) {
  const char *text = static_cast<const char *>(image);
  return text && (!std::strncmp(text, "\177ELF", 4) ||
                  !std::strncmp(text, "\x50\xED\x55\xBA", 4));
}

static void load(Driver &state, LoadedModule **result, const void *image) {
  Context &context = state.currentContext();
  required(result) = nullptr;
  if (isMachineCode(image))
    fail(NoBinaryForGpu,
         "the simulator runs PTX text, not a cubin or a fat binary");
  state.forbidDuringCapture();
  LoadedModule loaded{&context,
                      loadModule(&required(static_cast<const char *>(image)),
                                 *context.device.chip, context.device.memory)};
  for (const auto &kernel : loaded.module->kernels)
    loaded.functions.push_back(
        state.functions.add({&context, loaded.module, kernel.get(),
                             sharedWithoutOptIn - kernel->staticSharedBytes}));
  *result = state.modules.add(std::move(loaded));
}

DRIVER_API cuModuleLoadData(LoadedModule **module, const void *image) {
  return call([&](Driver &state) { load(state, module, image); });
}

DRIVER_API cuModuleLoadDataEx(LoadedModule **module, const void *image,
                              unsigned count, const int *options,
                              void **values) {
  // Runtimes offer a cubin first, and the log tells them why it was refused.
  int status =
      call([&](Driver &state) { load(state, module, image); },
           isMachineCode(image) ? CallKind::Probing : CallKind::Normal);
  constexpr int errorLog = 5, errorLogSize = 6;
  char *log = nullptr;
  size_t size = 0;
  for (unsigned index = 0; options && values && index < count; ++index) {
    if (options[index] == errorLog)
      log = static_cast<char *>(values[index]);
    if (options[index] == errorLogSize)
      size = uint32_t(reinterpret_cast<uintptr_t>(values[index]));
  }
  if (log && size)
    std::snprintf(log, size, "%s",
                  status ? threadState().lastError.c_str() : "");
  return status;
}

DRIVER_API cuModuleLoad(LoadedModule **module, const char *path) {
  return call([&](Driver &state) {
    std::unique_ptr<FILE, int (*)(FILE *)> file(
        std::fopen(&required(path), "rb"), std::fclose);
    if (!file)
      fail(FileNotFound, "cannot open %s", path);
    std::string text;
    for (int c = std::fgetc(file.get()); c != EOF; c = std::fgetc(file.get()))
      text += char(c);
    load(state, module, text.c_str());
  });
}

DRIVER_API cuModuleUnload(LoadedModule *module) {
  return call([&](Driver &state) {
    for (Function *function : state.modules.get(module).functions)
      state.functions.erase(function);
    state.modules.erase(module);
  });
}

DRIVER_API cuModuleGetFunction(Function **result, LoadedModule *module,
                               const char *name) {
  return call([&](Driver &state) {
    for (Function *function : state.modules.get(module).functions)
      if (function->kernel->name == &required(name)) {
        required(result) = function;
        return;
      }
    fail(NotFound, "the module has no kernel %s", &required(name));
  });
}

DRIVER_API cuModuleGetGlobal_v2(uint64_t *address, size_t *size,
                                LoadedModule *module, const char *name) {
  return call([&](Driver &state) {
    const auto &variables = state.modules.get(module).module->variables;
    auto found = variables.find(&required(name));
    if (found == variables.end())
      fail(NotFound, "the module has no variable %s", name);
    if (address)
      *address = found->second.address;
    if (size)
      *size = found->second.size;
  });
}

} // namespace einsum::sim
