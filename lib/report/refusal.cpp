#include "report/refusal.h"

#include <cerrno>

namespace cling::report {
namespace {

std::string_view reason_for(int error) {
  switch (error) {
    case ELOOP:
      return "the path has a symbolic link";
    case EMLINK:
      return "the file has a hard link";
    case EACCES:
    case EPERM:
      return "permission is denied";
    case EROFS:
      return "the file system is read-only";
    case EISDIR:
    case ENODEV:
      return "it is not a file";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "there is no room";
    case ENXIO:
    case EPIPE:
    case EAGAIN:
      return "nothing reads it";
    case EMFILE:
    case ENFILE:
      return "too many files are open";
    case ENAMETOOLONG:
      return "the path is too long";
    default:
      return "the system refuses";
  }
}

}  // namespace

Text& operator<<(Text& out, Refusal refusal) {
  if (refusal.error == ENOENT || refusal.error == ENOTDIR)
    out << "there is no such " << refusal.needed;
  else
    out << reason_for(refusal.error);
  return out << " (errno " << static_cast<unsigned>(refusal.error) << ')';
}

}  // namespace cling::report
