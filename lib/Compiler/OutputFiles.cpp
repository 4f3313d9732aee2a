#include "einsum/Compiler/OutputFiles.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/RandomNumberGenerator.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <linux/limits.h>
#include <map>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

using namespace llvm;
using einsum::OutputFile;
namespace fs = std::filesystem;

/// A library must leave the signal handlers of its process alone.
static bool handlesSignals = false;

static Error cannotWrite(StringRef path, std::error_code code,
                         const std::string &cause = "") {
  std::string name =
      path == "-" ? "to standard output" : "'" + path.str() + "'";
  return createStringError(code, Twine("cannot write ") + name + ": " +
                                     (cause.empty() ? code.message() : cause));
}

static Error refuse(StringRef path, const std::string &cause) {
  return cannotWrite(path, std::make_error_code(std::errc::file_exists), cause);
}

//===----------------------------------------------------------------------===//
// Where a path leads
//===----------------------------------------------------------------------===//

static bool isSameInode(const struct stat &a, const struct stat &b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

namespace {
struct Place {
  /// Absolute, and free of links, "." and "..", unless it is a stream.
  fs::path path;
  /// The open descriptor that "-", /dev/stdout or /dev/fd/N stands for.
  std::optional<int> descriptor;
  /// What is there now, if anything.
  std::optional<struct stat> status;

  bool isFile() const { return status && S_ISREG(status->st_mode); }
  bool isFolder() const { return status && S_ISDIR(status->st_mode); }
  /// Whether it is written in place, and not replaced.
  bool isStream() const {
    return descriptor || (status && !isFile() && !isFolder());
  }
  bool isSameFile(const Place &other) const {
    return isFile() && other.isFile() && isSameInode(*status, *other.status);
  }
};
} // namespace

static ErrorOr<Place> locateDescriptor(int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) != 0)
    return errnoAsErrorCode();
  return Place{.descriptor = descriptor, .status = status};
}

/// Follows links even to a file that does not exist yet, and sees through
/// folders that writing would make, as in "new/../input".
static ErrorOr<Place> locate(const std::string &name, int standardStream) {
  constexpr int maxLinks = 40;
  if (name == "-")
    return locateDescriptor(standardStream);
  std::error_code error;
  fs::path descriptors = fs::canonical("/proc/self/fd", error);
  fs::path path = fs::absolute(name, error);
  for (int links = 0; !error && links < maxLinks; ++links) {
    fs::path folder = fs::weakly_canonical(path.parent_path(), error);
    if (error)
      break;
    if (folder / path.filename() != path) {
      path = folder / path.filename();
      continue;
    }
    if (int descriptor = 0;
        folder == descriptors &&
        to_integer(path.filename().native(), descriptor, 10))
      return locateDescriptor(descriptor);

    Place place{.path = path};
    if (struct stat status; stat(path.c_str(), &status) == 0)
      place.status = status;
    else if (errno != ENOENT)
      return errnoAsErrorCode();
    std::error_code isNoLink;
    fs::path target = fs::read_symlink(path, isNoLink);
    if (isNoLink || place.isStream())
      return place;
    path = folder / target;
  }
  return error ? error
               : std::make_error_code(std::errc::too_many_symbolic_link_levels);
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

static std::error_code checkAccess(const fs::path &path, int mode) {
  return faccessat(AT_FDCWD, path.c_str(), mode, AT_EACCESS) == 0
             ? std::error_code()
             : errnoAsErrorCode();
}

/// The folders above `path` that do not exist, the innermost first.
static std::vector<fs::path> findMissingFolders(const fs::path &path) {
  std::vector<fs::path> missing;
  for (fs::path folder = path.parent_path();
       folder.has_relative_path() && checkAccess(folder, F_OK);
       folder = folder.parent_path())
    missing.push_back(folder);
  return missing;
}

static std::error_code checkWritable(const Place &place) {
  if (place.descriptor)
    return {};
  if (place.isStream())
    return checkAccess(place.path, W_OK);
  if (place.isFolder() || !place.path.lexically_normal().has_filename())
    return std::make_error_code(std::errc::is_a_directory);
  // Renaming would find this out too late, when others are already replaced.
  if (place.path.filename().native().size() > NAME_MAX)
    return std::make_error_code(std::errc::filename_too_long);
  if (place.isFile())
    if (std::error_code error = checkAccess(place.path, W_OK))
      return error;
  std::vector<fs::path> missing = findMissingFolders(place.path);
  return checkAccess(
      (missing.empty() ? place.path : missing.back()).parent_path(),
      W_OK | X_OK);
}

static bool holdsGeneratedFile(const OutputFile &file, const Place &place) {
  if (!place.isFile() || place.isStream())
    return false;
  auto contents = MemoryBuffer::getFile(place.path.native(), /*IsText=*/false,
                                        /*RequiresNullTerminator=*/false);
  return contents &&
         einsum::isGenerated(fs::path(file.path).extension().native(),
                             (*contents)->getBuffer());
}

static Error checkAgainstInputs(ArrayRef<OutputFile> files,
                                ArrayRef<Place> places,
                                ArrayRef<std::string> inputs) {
  for (const std::string &input : inputs) {
    // Whoever reads an input reports what is wrong with its path.
    ErrorOr<Place> source = locate(input, STDIN_FILENO);
    if (!source)
      continue;
    for (auto [file, place] : zip_equal(files, places))
      if (place.isSameFile(*source) ||
          (!place.isStream() && place.path == source->path))
        return refuse(file.path, input == "-"
                                     ? "standard input is read from that file"
                                     : "it is the input '" + input + "'");
  }
  return Error::success();
}

/// Hard links are no clash: each name is replaced by a file of its own.
static Error checkAgainstEachOther(ArrayRef<OutputFile> files,
                                   ArrayRef<Place> places) {
  std::map<fs::path, StringRef> names;
  for (auto [file, place] : zip_equal(files, places)) {
    if (place.isStream()) {
      for (auto [other, otherPlace] : zip_equal(files, places))
        if (!otherPlace.isStream() && place.isSameFile(otherPlace))
          return refuse(file.path,
                        "it is also the output '" + other.path + "'");
    } else if (auto [other, isNew] = names.emplace(place.path, file.path);
               !isNew) {
      return refuse(file.path,
                    "it is also the output '" + other->second.str() + "'");
    }
  }
  for (const auto &[path, name] : names)
    for (const fs::path &folder : findMissingFolders(path))
      if (auto other = names.find(folder); other != names.end())
        return refuse(other->second, "it is also the folder of the output '" +
                                         name.str() + "'");
  return Error::success();
}

static Expected<std::vector<Place>>
locateAndCheck(ArrayRef<OutputFile> files, ArrayRef<std::string> inputs) {
  std::vector<Place> places;
  for (const OutputFile &file : files) {
    ErrorOr<Place> place = locate(file.path, STDOUT_FILENO);
    if (!place)
      return cannotWrite(file.path, place.getError());
    places.push_back(std::move(*place));
  }
  if (Error error = checkAgainstInputs(files, places, inputs))
    return error;
  if (Error error = checkAgainstEachOther(files, places))
    return error;
  for (auto [file, place] : zip_equal(files, places)) {
    if (std::error_code error = checkWritable(place))
      return cannotWrite(file.path, error);
    if (file.hasChosenName && place.status && !holdsGeneratedFile(file, place))
      return refuse(file.path, "einsumc did not write the file that is there; "
                               "move it, or choose another folder");
  }
  return places;
}

Error einsum::checkOutputFiles(ArrayRef<OutputFile> files,
                               ArrayRef<std::string> inputs) {
  return locateAndCheck(files, inputs).takeError();
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

/// A stream that is destroyed with an error set ends the process.
static std::error_code writeAll(raw_fd_ostream &os, StringRef contents) {
  os << contents;
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

static std::error_code writeInPlace(const Place &place, StringRef contents) {
  // Earlier output may still be in that stream's buffer.
  if (place.descriptor == STDOUT_FILENO)
    return writeAll(outs(), contents);
  int descriptor = place.descriptor
                       ? *place.descriptor
                       : open(place.path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0)
    return errnoAsErrorCode();
  raw_fd_ostream os(descriptor, /*shouldClose=*/!place.descriptor);
  return writeAll(os, contents);
}

/// Gives the open file `draft` the permissions of the one at `path`.
static std::error_code copyPermissions(const fs::path &path,
                                       const struct stat &status, int draft) {
  mode_t mode = status.st_mode & ALLPERMS;
  // Only root can give a file away, and only members can give it to a group.
  if (fchown(draft, status.st_uid, -1) != 0)
    mode &= ~S_ISUID;
  // The group that it has instead gets no more than everybody.
  if (fchown(draft, -1, status.st_gid) != 0)
    mode &= ~(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;

  constexpr const char *key = "system.posix_acl_access";
  std::vector<char> list(XATTR_SIZE_MAX);
  ssize_t size = getxattr(path.c_str(), key, list.data(), list.size());
  // With none, the draft must lose any that it inherited from its folder.
  if (size < 0)
    fremovexattr(draft, key);
  else if (fsetxattr(draft, key, list.data(), size, 0) != 0)
    return errnoAsErrorCode();
  // File systems with one mode for all files refuse even to set that mode.
  struct stat now;
  if (fchmod(draft, mode) == 0 ||
      (fstat(draft, &now) == 0 && now.st_mode == status.st_mode))
    return {};
  return errnoAsErrorCode();
}

namespace {
/// Files beside their destinations. Those that are not renamed are removed, and
/// so are the folders that were made for them, if those are then empty.
class Drafts {
public:
  ~Drafts() {
    for (const fs::path &draft : drafts) {
      unlink(draft.c_str());
      if (handlesSignals)
        sys::DontRemoveFileOnSignal(draft.native());
    }
    for (const fs::path &folder : reverse(folders))
      rmdir(folder.c_str());
  }

  /// Returns the path of the draft.
  ErrorOr<fs::path> add(const Place &place, StringRef contents) {
    std::vector<fs::path> missing = findMissingFolders(place.path);
    for (const fs::path &folder : reverse(missing)) {
      if (mkdir(folder.c_str(), ACCESSPERMS) == 0)
        folders.push_back(folder);
      else if (errno != EEXIST)
        return errnoAsErrorCode();
    }
    // The Python package's cache knows abandoned drafts by this form of name.
    std::array<uint8_t, 8> random;
    if (std::error_code error = getRandomBytes(random.data(), random.size()))
      return error;
    fs::path draft = place.path.parent_path() /
                     (toHex(random, /*LowerCase=*/true) + ".draft");
    // The draft of a private file must never be open to others.
    int descriptor =
        open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
             place.status ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    if (descriptor < 0)
      return errnoAsErrorCode();
    drafts.push_back(draft);
    if (handlesSignals)
      sys::RemoveFileOnSignal(draft.native());

    raw_fd_ostream os(descriptor, /*shouldClose=*/false);
    std::error_code error = writeAll(os, contents);
    if (!error && place.status)
      error = copyPermissions(place.path, *place.status, descriptor);
    // Network file systems report a full disk only on closing.
    if (close(descriptor) != 0 && !error)
      error = errnoAsErrorCode();
    return error ? ErrorOr<fs::path>(error) : draft;
  }

private:
  std::vector<fs::path> drafts, folders;
};
} // namespace

Error einsum::writeOutputFiles(ArrayRef<OutputFile> files,
                               ArrayRef<std::string> inputs) {
  Expected<std::vector<Place>> places = locateAndCheck(files, inputs);
  if (!places)
    return places.takeError();
  Drafts drafts;
  std::vector<fs::path> paths(files.size());
  for (auto [file, place, path] : zip_equal(files, *places, paths)) {
    if (place.isStream())
      continue;
    ErrorOr<fs::path> draft = drafts.add(place, file.contents);
    if (!draft)
      return cannotWrite(file.path, draft.getError());
    path = std::move(*draft);
  }
  for (auto [file, place] : zip_equal(files, *places))
    if (place.isStream())
      if (std::error_code error = writeInPlace(place, file.contents))
        return cannotWrite(file.path, error);
  for (auto [file, place, path] : zip_equal(files, *places, paths))
    if (!place.isStream() && rename(path.c_str(), place.path.c_str()) != 0)
      return cannotWrite(file.path, errnoAsErrorCode());
  return Error::success();
}

/// Locks the file itself: a lock file would need a name of its own, and a lock
/// on the folder does not reach the other clients of a network file system.
Error einsum::updateOutputFile(const std::string &path,
                               function_ref<Expected<std::string>()> update) {
  for (;;) {
    Expected<std::vector<Place>> places = locateAndCheck(OutputFile{path}, {});
    if (!places)
      return places.takeError();
    const Place &place = places->front();
    if (place.isStream())
      return refuse(path, "it is not a file");
    std::error_code error;
    fs::create_directories(place.path.parent_path(), error);
    if (error)
      return cannotWrite(path, error);
    const char *name = place.path.c_str();
    int descriptor = open(name, O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    if (descriptor < 0)
      return cannotWrite(path, errnoAsErrorCode());
    llvm::scope_exit unlock([&] { close(descriptor); });
    struct stat locked, current;
    if (sys::RetryAfterSignal(-1, ::flock, descriptor, LOCK_EX) != 0 ||
        fstat(descriptor, &locked) != 0)
      return cannotWrite(path, errnoAsErrorCode());
    // The update that we waited for has put another file in its place.
    if (stat(name, &current) != 0 || !isSameInode(locked, current))
      continue;

    Expected<std::string> contents = update();
    Error failure =
        contents ? writeOutputFiles(OutputFile{path, std::move(*contents)})
                 : contents.takeError();
    if (failure && !place.status && locked.st_size == 0)
      unlink(name);
    return failure;
  }
}

void einsum::turnSignalsIntoErrors() {
  handlesSignals = true;
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  install_fatal_error_handler([](void *, const char *reason, bool) {
    sys::RunInterruptHandlers();
    errs() << "error: " << reason << "\n";
    std::_Exit(1);
  });
}
