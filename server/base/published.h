#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace tenon {

// A value that is read for every request and seldom replaced. Each thread keeps the one it saw
// last, so reading takes no lock and writes nothing shared. An idle thread keeps an old value
// alive: it must not own much.
template <typename T>
class Published {
 public:
  Published() { Set(T()); }

  void Set(T value) {
    static std::atomic<uint64_t> editions = 0;
    const std::lock_guard lock(mutex_);
    value_ = std::make_shared<const T>(std::move(value));
    edition_ = ++editions;
  }

  // Valid until this thread's next Get of a T.
  const T& Get() const {
    thread_local std::shared_ptr<const T> seen;
    thread_local uint64_t seen_edition = 0;
    if (seen_edition != edition_) {
      const std::lock_guard lock(mutex_);
      seen = value_;
      seen_edition = edition_;
    }
    return *seen;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_;
  std::atomic<uint64_t> edition_ = 0;
};

}  // namespace tenon
