#include "einsum/Compiler/Compiler.h"

#include "llvm/ADT/StringExtras.h"

#include <cstring>
#include <link.h>

/// Finds the linker's hash of the program or library that holds this code.
static int findBuildID(dl_phdr_info *object, size_t, void *result) {
  static const char anchor = 0;
  ElfW(Addr) address =
      reinterpret_cast<ElfW(Addr)>(&anchor) - object->dlpi_addr;
  llvm::ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
  if (llvm::none_of(segments, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD &&
               address - segment.p_vaddr < segment.p_memsz;
      }))
    return 0;
  for (const ElfW(Phdr) &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    llvm::StringRef notes(&anchor - address + segment.p_vaddr, segment.p_memsz);
    for (ElfW(Nhdr) note; notes.size() >= sizeof note;) {
      std::memcpy(&note, notes.data(), sizeof note);
      size_t start =
          llvm::alignTo(sizeof note + note.n_namesz, segment.p_align);
      if (note.n_type == NT_GNU_BUILD_ID)
        *static_cast<std::string *>(result) =
            "+" + llvm::toHex(notes.substr(start, note.n_descsz), true);
      notes =
          notes.substr(llvm::alignTo(start + note.n_descsz, segment.p_align));
    }
  }
  return 1;
}

const char *einsum::getCompilerVersion() {
  static const std::string version = [] {
    std::string buildID;
    dl_iterate_phdr(findBuildID, &buildID);
    return EINSUM_VERSION + buildID;
  }();
  return version.c_str();
}
