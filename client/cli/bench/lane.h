// One share of a load, with its own completion queue, connections and counts.
//
// In a closed loop each answer starts the next request. In an open one a second thread starts
// requests on a schedule, since a queue's timers are only good to a millisecond. Latency counts
// from when a request was due, so a stall shows in every request that it held up.
#pragma once

#include <condition_variable>
#include <mutex>

#include "client/cli/bench/samples.h"
#include "client/cli/bench/transport.h"

namespace tenon::cli {

// Past this, an open loop's requests wait their turn, so that memory stays bounded.
inline constexpr int kMostInFlight = 4096;

struct ModelTraffic {
  std::string name;
  double weight = 1;
  std::vector<Sample> samples;
  std::vector<Messages> requests;  // One for each sample.
};

// What all lanes send.
struct Traffic {
  Dialect dialect;
  std::vector<ModelTraffic> models;
  ExpectOptions tolerances;
  std::chrono::microseconds timeout{0};
  bool poisson = false;
  uint64_t seed = 0;
};

struct LanePlan {
  Load load;  // Of all lanes together, as is the limit.
  Limit limit;
  int lane = 0;
  int lanes = 1;
  Clock::time_point start;
};

struct LaneCounts {
  std::vector<Tally> by_model;
  ServerTimes server;
  Histogram lateness;  // Of sending, for as long as the server was not the cause.
  bool reached_most_in_flight = false;
  int64_t abandoned = 0;  // In flight at an interruption.
  Clock::time_point end;

  void Merge(const LaneCounts& other);
  Tally Total() const;
};

class Lane {
 public:
  Lane(const Traffic& traffic, Connections connections, const LanePlan& plan);

  // Returns when the limit is reached and the last answer has come, or once Interrupted().
  void Run();
  // From any thread.
  LaneCounts counts() const;

 private:
  struct Flight {
    size_t model = 0;
    size_t sample = 0;
    Clock::time_point due;
  };

  int64_t ShareOf(int64_t total) const;
  bool IsPastLimit(Clock::time_point due) const;
  size_t NextModel();
  void Send(Clock::time_point due);
  void Refill();
  void Pace();
  void Poll(std::unique_lock<std::mutex>& lock);
  void Record(size_t id, const absl::StatusOr<Answer>& answer);

  const Traffic& traffic_;
  const LanePlan plan_;
  ScopedQueue queue_;

  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable wake_pacer_;
  const std::unique_ptr<Transport> transport_;
  std::vector<Flight> flights_;  // By id.
  std::vector<size_t> free_ids_;
  std::vector<double> credits_;  // By model, as are the turns.
  std::vector<size_t> turns_;
  int64_t sent_ = 0;
  int64_t in_flight_ = 0;
  bool sending_ = true;
  bool stopping_ = false;
  Clock::time_point now_;  // When the event in hand came.
  Clock::time_point last_heard_;
  LaneCounts counts_;
};

}  // namespace tenon::cli
