#include "client/cli/files/npz.h"

#include <zip.h>

#include <deque>
#include <memory>

#include "absl/strings/strip.h"
#include "runtime/base/resources.h"
#include "runtime/base/status.h"
#include "runtime/tensor/npy.h"

namespace tenon::cli {
namespace {

using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

ZipSource SourceOver(std::span<const std::byte> bytes) {
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free};
}

absl::StatusOr<ZipArchive> OpenZip(const ZipSource& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  ZipArchive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) return Invalid("not a whole .npz file: ", cause);
  zip_source_keep(source.get());  // The archive took the caller's reference.
  return archive;
}

absl::StatusOr<OwnedTensor> ReadMember(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) return Invalid(zip_strerror(archive));
  if (member.size > UsableMemoryBytes()) {
    return Exhausted("it unpacks to ", member.size, " bytes, more than the memory there is");
  }
  TENON_ASSIGN_OR_RETURN(const Buffer bytes, Buffer::Allocate(member.size));
  char past_end = 0;  // The checksum is compared on reading past the end.
  if (zip_fread(file.get(), bytes.data(), member.size) != member.size ||
      zip_fread(file.get(), &past_end, 1) != 0) {
    return Invalid("it is damaged: ", zip_file_strerror(file.get()));
  }
  return ReadNpy(bytes);
}

}  // namespace

absl::StatusOr<NamedTensors> ReadNpz(const Buffer& file) {
  TENON_ASSIGN_OR_RETURN(const ZipArchive archive, OpenZip(SourceOver(file.bytes()), ZIP_RDONLY));
  NamedTensors arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), i, 0, &member) != 0) {
      return Invalid(zip_strerror(archive.get()));
    }
    TENON_ASSIGN_OR_RETURN(OwnedTensor tensor,
                           Within(ReadMember(archive.get(), member), "'", member.name, "'"));
    arrays.push_back({std::string(absl::StripSuffix(member.name, ".npy")), std::move(tensor)});
  }
  return arrays;
}

absl::StatusOr<Buffer> WriteNpz(const NamedTensors& arrays) {
  const ZipSource target = SourceOver({});
  TENON_ASSIGN_OR_RETURN(ZipArchive archive, OpenZip(target, ZIP_TRUNCATE));
  const auto failure = [&] { return absl::InternalError(zip_strerror(archive.get())); };
  std::deque<NpyFile> members;  // Read when the archive closes.
  for (const auto& [name, tensor] : arrays) {
    TENON_ASSIGN_OR_RETURN(NpyFile written, WriteNpy(tensor));
    NpyFile& npy = members.emplace_back(std::move(written));
    const zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<zip_uint8_t*>(npy.header.data()), npy.header.size()},
        {npy.data.as<zip_uint8_t>(), npy.data.size()}};
    zip_source_t* member = zip_source_buffer_fragment(archive.get(), parts, 2, 0);
    const zip_int64_t index =
        zip_file_add(archive.get(), (name + ".npy").c_str(), member, ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(member);
      return failure();
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0) return failure();
  std::ignore = archive.release();

  zip_stat_t facts;
  if (zip_source_stat(target.get(), &facts) != 0 || zip_source_open(target.get()) != 0) {
    return absl::InternalError(zip_error_strerror(zip_source_error(target.get())));
  }
  TENON_ASSIGN_OR_RETURN(Buffer file, Buffer::Allocate(facts.size));
  zip_source_read(target.get(), file.data(), file.size());
  return file;
}

}  // namespace tenon::cli
